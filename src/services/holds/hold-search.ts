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
import { guessReach } from "./pull-rights.ts";
import type { SearchCache } from "./search/cache.ts";
import { Catalog } from "./search/catalog.ts";
import { type Found, isGuess, type Searched, search } from "./search/search.ts";

/** An object with its plain holds, and with those that only the sweep finds. */
export interface SearchedObject extends Omit<ObservedObject, "holds"> {
  plain: WantedHold[];
  swept: WantedHold[];
}

/** Gives the holds of some objects. `cluster` names the further cluster that they are in. */
export type HoldSearch = (type: ResourceType, objects: KubeObject[], cluster?: string) => Promise<SearchedObject[]>;

/** A search for one refresh, against the registry's content and the rights as they are then. `kube` is the own cluster. */
export async function beginSearch(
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
  /** The image that pods get for each tag that only passes on another name in this registry. */
  const targets = new Map<string, LocalReference>();
  for (const { source, ...tag } of await listReferenceTags(store.db, names.all)) {
    const parsed = tryParseReference(source);
    const target = parsed && names.localize(parsed);
    if (target) targets.set(formatPulled(tag), target);
  }
  // With no rests: the sweep's own lists would count as a load.
  const pace = pacer(context.signal, 0);
  const reaches = guessReach(context, kube);
  const targetsOf = (found: Found[]): Found[] =>
    found.flatMap(({ reference, by }) => {
      const target = targets.get(formatPulled(reference));
      return target ? { reference: target, by } : [];
    });

  return async (type, objects, cluster) => {
    const subjects = objects.map((object) => ({
      ...subjectOf(type, object),
      version: cacheKeyOf(type, object, cluster),
    }));
    const results = await search(subjects, { names, catalog, pace, cache });
    const searched: SearchedObject[] = [];
    for (const [index, object] of objects.entries()) {
      const { plain: spelledOut = [], more = [] } = results[index] ?? {};
      const holder = holderOf(type, object);
      // A project's admin writes its namespace's description.
      const project = cluster ? undefined : qualifiedName(type) === "namespaces" ? holder.name : holder.namespace;
      const found: Found[] = [];
      for (const one of [...more, ...targetsOf([...spelledOut, ...more])]) {
        if (!isGuess(one) || (await reaches(project, one.reference))) found.push(one);
      }
      const plain = toPlainHolds(type, object, spelledOut, names);
      const swept = distinctHolds([...plain, ...found.map((one) => toHold(type, object, one))]).slice(plain.length);
      searched.push({ holder, ...versionOf(object), plain, swept });
    }
    return searched;
  };
}

function cacheKeyOf({ kind }: ResourceType, { metadata }: KubeObject, cluster = ""): string | undefined {
  const { uid, resourceVersion } = metadata ?? {};
  return uid && resourceVersion && [cluster, kind, uid, resourceVersion].join();
}
