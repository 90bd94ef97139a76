import { listReferenceTags, listTagsEver, locateImages } from "#core/images/hold-lookups";
import { distinctHolds, type WantedHold } from "#core/images/holds";
import { tryParseReference } from "#core/images/reference";
import { formatPulled, formatRepository, type LocalReference } from "#core/images/registry-names";
import { listRepositories } from "#core/images/repositories";
import { type KubeObject, qualifiedName, type ResourceType } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { fingerprint } from "#core/support/cache";
import { uniqueBy } from "#core/support/collections";
import { pacer } from "#core/support/pace";
import type { Context } from "#runtime/controller/context";
import { type ObservedObject, versionOf } from "./hold-keeper.ts";
import { holderOf } from "./holder-of.ts";
import { subjectOf, toHold, toPlainHolds } from "./object-holds.ts";
import { PullRights } from "./pull-rights.ts";
import type { SearchCache } from "./search/cache.ts";
import { Catalog } from "./search/catalog.ts";
import { type Found, isGuess, type Searched, type SearchOptions, search } from "./search/search.ts";

/** An object with its plain holds, and with those that only the sweep finds. */
export interface SearchedObject extends Omit<ObservedObject, "holds"> {
  plain: WantedHold[];
  swept: WantedHold[];
}

/** Searches objects for one refresh, against the registry's content and the rights as they are then. */
export class HoldSearch {
  readonly #options: SearchOptions;
  readonly #rights: PullRights;
  /** The image that pods get for each tag that only passes on another name in this registry. */
  readonly #targets: Map<string, LocalReference>;

  private constructor(options: SearchOptions, rights: PullRights, targets: Map<string, LocalReference>) {
    this.#options = options;
    this.#rights = rights;
    this.#targets = targets;
  }

  /** `kube` is the server's own cluster, if it has one. */
  static async begin(
    context: Context,
    kube: KubeClient | undefined,
    cache: SearchCache<Searched>,
  ): Promise<HoldSearch> {
    const { store, names } = context;
    const repositories = uniqueBy(await listRepositories(store.db), formatRepository);
    cache.startSweep(fingerprint([names.all, repositories.map(formatRepository)]));
    const catalog = new Catalog({
      repositories,
      tagsOf: (repository) => listTagsEver(store.db, repository),
      locate: (digests) => locateImages(store.db, digests),
    });
    const targets = new Map<string, LocalReference>();
    for (const { source, ...tag } of await listReferenceTags(store.db, names.all)) {
      const parsed = tryParseReference(source);
      const target = parsed && names.localize(parsed);
      if (target) targets.set(formatPulled(tag), target);
    }
    // With no rests: the sweep's own lists would count as a load.
    const pace = pacer(context.signal, 0);
    return new HoldSearch({ names, catalog, pace, cache }, new PullRights(context, kube), targets);
  }

  /** `cluster` names the further cluster that the objects are in. */
  async objects(type: ResourceType, objects: KubeObject[], cluster?: string): Promise<SearchedObject[]> {
    const { names } = this.#options;
    const subjects = objects.map((object) => ({
      ...subjectOf(type, object),
      version: cacheKeyOf(type, object, cluster),
    }));
    const results = await search(subjects, this.#options);
    const searched: SearchedObject[] = [];
    for (const [index, object] of objects.entries()) {
      const { plain: spelledOut = [], more = [] } = results[index] ?? {};
      const holder = holderOf(type, object);
      // A project's admin writes its namespace's description.
      const project = cluster ? undefined : qualifiedName(type) === "namespaces" ? holder.name : holder.namespace;
      const found: Found[] = [];
      for (const one of [...more, ...this.#targetsOf([...spelledOut, ...more])]) {
        if (!isGuess(one) || (await this.#rights.reach(project, one.reference))) found.push(one);
      }
      const plain = toPlainHolds(type, object, spelledOut, names);
      const swept = distinctHolds([...plain, ...found.map((one) => toHold(type, object, one))]).slice(plain.length);
      searched.push({ holder, ...versionOf(object), plain, swept });
    }
    return searched;
  }

  #targetsOf(found: Found[]): Found[] {
    return found.flatMap(({ reference, by }) => {
      const target = this.#targets.get(formatPulled(reference));
      return target ? { reference: target, by } : [];
    });
  }
}

function cacheKeyOf({ kind }: ResourceType, { metadata }: KubeObject, cluster = ""): string | undefined {
  const { uid, resourceVersion } = metadata ?? {};
  return uid && resourceVersion && [cluster, kind, uid, resourceVersion].join();
}
