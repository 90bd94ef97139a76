import type { Secret } from "kubernetes-types/core/v1.js";
import { LRUCache } from "lru-cache";
import { formatReference, type ImageReference, startsWithHost } from "#core/images/reference";
import { formatRepository, type RepositoryName, type ShortNames } from "#core/images/registry-names";
import { streamKey, streamTable } from "#core/images/streams";
import { SECOND } from "#core/support/duration";
import type { Context } from "#runtime/controller/context";
import { OutsideRegistries, type RegistrySettings } from "#runtime/registry-client/outside";
import { projectUidOf } from "#services/streams/repositories";
import { findCopy, findInRegistry, findInStream, findOutside } from "./own-registry.ts";
import { forgetName, type OwnedName, ownersOf, rememberOwner, STREAM_OWNER } from "./owners.ts";
import { conclude, type ImageLookup, type NameSources, resolveShortName } from "./rule.ts";
import type { NameResolution } from "./schema.ts";

/** For which project a name is resolved, with what rights and by when. */
export interface NameRequest {
  project: string;
  /** Whether every image stream resolves names, whatever its lookup policy. */
  anyStream: boolean;
  /** An image stream that does not count, since the image is wanted for that stream itself. */
  exceptStream?: string;
  /** Whether the project remembers which registry or stream owns the name. */
  binding: boolean;
  /** When to give up on a silent registry, by `performance.now()`. */
  deadline: number;
  maySee(repository: RepositoryName): Promise<boolean>;
  secrets(): Promise<Secret[]>;
}

/** The configuration that the rule for short names reads. */
export interface NameSettings {
  shortNames: ShortNames;
  registries: Record<string, RegistrySettings>;
}

/** The longest that a registry which is known to own a name may keep a pod waiting. */
const OWNER_TIMEOUT_MS = 2 * SECOND;

/** Says what an image's name means in a project. */
export class NameResolver {
  readonly #context: Context;
  readonly #shortNames: ShortNames;
  readonly #configured: Set<string>;
  readonly #outside: OutsideRegistries;
  /** Images found in other registries, so that the pods of one rollout ask only once. */
  readonly #found = new LRUCache<string, ImageLookup>({ max: 1000, ttl: 10 * SECOND });

  constructor(context: Context, { shortNames, registries }: NameSettings) {
    this.#context = context;
    this.#shortNames = shortNames;
    // An administrator chose these too, so they may be at private addresses.
    const named = [...shortNames.search, ...Object.values(shortNames.aliases).map((name) => name.split("/")[0] ?? "")];
    const all = { ...Object.fromEntries(named.map((host) => [host, {}])), ...registries };
    this.#configured = new Set(Object.keys(all).map((host) => host.toLowerCase()));
    this.#outside = new OutsideRegistries(all);
  }

  /** The name that a pod gets for one that has a registry. */
  forNodes(reference: ImageReference): ImageReference {
    const { names } = this.#context;
    return names.isPublished(reference.registry ?? "") ? { ...reference, registry: names.internal } : reference;
  }

  async resolve(reference: ImageReference, request: NameRequest): Promise<NameResolution> {
    const sources = await this.#sourcesFor(request);
    const { registry } = reference;
    if (!registry) return resolveShortName(reference, this.#shortNames, sources);

    const image = formatReference(this.forNodes(reference));
    if (this.#configured.has(registry) || this.#context.names.localize(reference)) {
      return { ...conclude([], "registry", reference, await sources.registry(reference, true)), image };
    }
    const message = `${registry} is not in the configuration, so it is not asked`;
    return { image, missing: false, steps: [{ source: "registry", name: image, outcome: "skipped", message }] };
  }

  /** The full name that an image stream of the project gives for a short one, if one does. No registry is asked. */
  async resolveInStream(reference: ImageReference, request: Pick<NameRequest, "project" | "anyStream" | "binding">) {
    if (reference.registry) return undefined;
    const owned = { projectUid: await projectUidOf(this.#context, request.project), name: reference.path };
    const finding = await this.#inStream(reference, { ...request, maySee: async () => false }, owned);
    return finding?.is === "found" && startsWithHost(finding.image) ? finding.image : undefined;
  }

  async forget(project: string, { path }: ImageReference): Promise<void> {
    await forgetName(this.#context.store, { projectUid: await projectUidOf(this.#context, project), name: path });
  }

  async #sourcesFor(request: NameRequest): Promise<NameSources> {
    const { store } = this.#context;
    const projectUid = await projectUidOf(this.#context, request.project);
    return {
      stream: (reference) => this.#inStream(reference, request, { projectUid, name: reference.path }),
      registry: (reference, isOwner) => {
        const left = Math.max(Math.floor(request.deadline - performance.now()), 0);
        return this.#inRegistry(reference, request, isOwner ? Math.min(left, OWNER_TIMEOUT_MS) : left);
      },
      recall: async (name) => (await ownersOf(store.db, { projectUid, name })).find((one) => one !== STREAM_OWNER),
      async remember(name, registry) {
        if (request.binding) await rememberOwner(store, { projectUid, name }, registry);
      },
    };
  }

  async #inStream(
    { path, tag = "latest", digest }: ImageReference,
    request: Omit<NameRequest, "deadline" | "secrets">,
    owned: OwnedName,
  ) {
    const { store } = this.#context;
    if (path.includes("/") || path === request.exceptStream) return undefined;
    const reference = { project: request.project, stream: path, tag, digest };
    const stream = await streamTable.get(store.db, streamKey(reference));
    const hasOwned = (await ownersOf(store.db, owned)).includes(STREAM_OWNER);
    // The deletion of a stream must not hand its name to whoever has it elsewhere.
    if (!(stream ? request.anyStream || stream.spec?.lookupPolicy?.local : hasOwned)) return undefined;
    if (request.binding && !hasOwned) await rememberOwner(store, owned, STREAM_OWNER);
    const finding = await findInStream(this.#context, reference);
    return finding.is === "no-tag" && !(await request.maySee(reference)) ? { ...finding, tags: [] } : finding;
  }

  async #inRegistry(reference: ImageReference, request: NameRequest, timeoutMs: number): Promise<ImageLookup> {
    const { names } = this.#context;
    const local = names.localize(reference);
    if (local) {
      if (await request.maySee(local)) return findInRegistry(this.#context, local);
      return { is: "unknown", why: `there is no right to pull ${formatRepository(local)}` };
    }
    if (names.all.includes(reference.registry ?? "")) return { is: "no-repository" };

    const key = `${request.project} ${formatReference(reference)}`;
    const cached = this.#found.get(key);
    if (cached) return cached;
    // The name stays its registry's, and the pod gets the copy when it cannot pull.
    const kept = await findCopy(this.#context, request.project, reference);
    const asKept: ImageLookup = { is: "found", image: formatReference(reference) };
    if (kept?.loss) return asKept;
    const finding = await findOutside(
      this.#outside,
      reference,
      await request.secrets(),
      AbortSignal.timeout(timeoutMs),
    );
    if (finding.is === "found") this.#found.set(key, finding);
    return kept ? asKept : finding;
  }
}
