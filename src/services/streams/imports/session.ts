import { RegistryError } from "#core/images/errors";
import type { NewImage } from "#core/images/images";
import { putImported } from "#core/images/imports";
import { formatReference, type ImageReference, parseReference } from "#core/images/reference";
import type { LocalReference } from "#core/images/registry-names";
import type { Repository } from "#core/images/repositories";
import type { SpecTag } from "#core/images/streams";
import { listTags, type TagTarget } from "#core/images/tags";
import { StatusError, type StatusReason } from "#core/kinds/status";
import type { Tx } from "#core/store/store";
import { timestamp } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { authorize, type User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { locate } from "#runtime/registry-client/client";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import { layersAction } from "#services/registry/access";
import { imageFields, readImage } from "../images.ts";
import { pullSpecOf } from "../resolve.ts";
import type { Image } from "../schemas.ts";
import { streamSourceOf } from "../tag-source.ts";
import { adoptTarget, findTarget, noSuchImage, openStream } from "../tag-target.ts";
import { fetchImage, type ImageFetch } from "./fetch.ts";

export type ImportPolicy = NonNullable<SpecTag["importPolicy"]>;

/** An image that an import has looked up. Nothing is written until `store` is called. */
export interface ImportedImage {
  target: TagTarget;
  image: Image;
  /** The children of an index. */
  manifests: Image[];
  manifest?: Buffer;
  store(tx: Tx, repository: Repository): Promise<void>;
}

/** Who an import runs as. The user's rights apply in Berth's registry, and the project's pull secrets elsewhere. */
export interface ImportPrincipal {
  project: string;
  /** The image stream that is imported into. */
  stream: string;
  user: User;
  /** Nothing of the import is stored. */
  dryRun?: boolean;
}

/** Gives a short name the registry that a pod would get for it, or throws. It stays short if there is no search list. */
export type QualifyName = (reference: ImageReference) => Promise<ImageReference>;
/** Gives the resolver of short names for one import. */
export type ImportNames = (principal: ImportPrincipal) => QualifyName;

const MAX_BYTES = 64 * 1024 * 1024;
const MAX_LOCAL_TAGS = 100_000;
const REASONS: Record<number, StatusReason> = {
  401: "Unauthorized",
  403: "Forbidden",
  404: "NotFound",
  429: "TooManyRequests",
};

/** The lookups of one import, which share a deadline and a memory limit. Failures are returned, not thrown. */
export class ImportSession {
  readonly #context: Context;
  readonly #outside: OutsideRegistries;
  readonly #principal: ImportPrincipal;
  readonly #qualify: QualifyName;
  readonly #signal: AbortSignal;
  #bytes = 0;

  constructor(
    context: Context,
    outside: OutsideRegistries,
    principal: ImportPrincipal,
    qualify: QualifyName,
    signal: AbortSignal,
  ) {
    this.#context = context;
    this.#outside = outside;
    this.#principal = principal;
    this.#qualify = qualify;
    this.#signal = signal;
  }

  find(name: string, policy: ImportPolicy): Promise<ImportedImage | StatusError> {
    return this.#attempt(name, (reference, local) =>
      local ? this.#findLocal(local) : this.#findExternal(reference, policy),
    );
  }

  listTags(name: string, policy: ImportPolicy): Promise<string[] | StatusError> {
    return this.#attempt(name, async (reference, local) => {
      if (!local) return this.#visit(reference, policy, ({ client, repository }) => client.listTags(repository));
      return listTags(this.#context.store.db, (await this.#open(local)).repository, "", MAX_LOCAL_TAGS);
    });
  }

  async #attempt<T>(
    name: string,
    work: (reference: ImageReference, local?: LocalReference) => Promise<T>,
  ): Promise<T | StatusError> {
    const timedOut = () => new StatusError("Timeout", `${name}: the import ran out of time`);
    if (this.#signal.aborted) return timedOut();
    try {
      const written = parseReference(name);
      const reference = written.registry ? written : await this.#qualify(written);
      return await work(reference, this.#context.names.localize(reference));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (this.#signal.aborted) return timedOut();
      return error instanceof StatusError ? error : new StatusError(reasonOf(error), `${name}: ${error.message}`);
    }
  }

  async #open(local: LocalReference) {
    const { authority, store } = this.#context;
    await authorize(authority, this.#principal.user, layersAction(local, "pull"));
    const origin = await store.read((db) => openStream(db, local));
    if (!origin) throw noSuchImage(streamSourceOf(local));
    return origin;
  }

  async #findLocal(local: LocalReference): Promise<ImportedImage> {
    const [origin, source] = [await this.#open(local), streamSourceOf(local)];
    return this.#context.store.read(async (db) => {
      const target = await findTarget(db, origin, source);
      if (!target?.digest) throw noSuchImage(source);
      return {
        target,
        image: await readImage(db, target.digest, pullSpecOf(this.#context.names, local, target)),
        manifests: [],
        store: (tx, repository) => adoptTarget(tx, origin.repository, repository, target),
      };
    });
  }

  async #findExternal(reference: ImageReference, policy: ImportPolicy): Promise<ImportedImage> {
    const version = reference.digest ?? reference.tag ?? "latest";
    const keepIndex = policy.importMode === "PreserveOriginal";
    const images = await this.#visit(reference, policy, (download) => fetchImage(download, version, keepIndex));
    const root = images.at(-1) as NewImage;
    const origin = originOf(reference);
    const now = timestamp(this.#context.store.now());
    const describe = (image: NewImage): Image => ({
      metadata: { name: image.digest, creationTimestamp: now },
      dockerImageReference: `${origin}@${image.digest}`,
      ...imageFields(image, now),
    });
    return {
      target: { digest: root.digest, source: `${origin}@${root.digest}` },
      image: describe(root),
      manifests: images.slice(0, -1).map(describe),
      manifest: root.bytes,
      store: (tx, repository) =>
        putImported(tx, repository, images, { origin, insecure: Boolean(policy.insecure), importer: repository }),
    };
  }

  #visit<T>(
    reference: ImageReference,
    { insecure = false }: ImportPolicy,
    work: (download: ImageFetch) => Promise<T>,
  ): Promise<T> {
    const visit = { origin: originOf(reference), insecure, projects: [this.#principal.project], signal: this.#signal };
    const spend = (bytes: number) => {
      this.#bytes += bytes;
      if (this.#bytes > MAX_BYTES) throw new Failure(`one import may read ${MAX_BYTES} bytes of manifests and configs`);
    };
    return this.#outside.visit(visit, (client, repository) => work({ client, repository, spend }));
  }
}

function originOf(reference: ImageReference): string {
  const { registry, repository } = locate(reference);
  return formatReference({ registry, path: repository });
}

function reasonOf(error: Failure): StatusReason {
  if (!(error instanceof RegistryError)) return "Invalid";
  return REASONS[error.status] ?? (error.status >= 500 ? "ServiceUnavailable" : "Invalid");
}
