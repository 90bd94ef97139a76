import type { ResourceType } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { awaitedLater } from "#core/support/concurrency";
import { type ObservedList, versionOf } from "../hold-keeper.ts";
import type { HoldSearch, SearchedObject } from "../hold-search.ts";

/** The objects of a resource that hold something, as of one version. */
export interface SearchedList {
  version: number;
  objects: SearchedObject[];
}

/** A cluster's API, and its name if it is a further one. */
export interface ListedCluster {
  kube: KubeClient;
  name: string | undefined;
}

/** Lists a resource and keeps only its holds, so that memory is bounded by two pages. */
export async function searchList(
  search: HoldSearch,
  { kube, name }: ListedCluster,
  type: ResourceType,
  limit?: number,
): Promise<SearchedList> {
  async function read(): Promise<SearchedList> {
    const list: SearchedList = { version: 0, objects: [] };
    for await (const { items, metadata } of readAhead(kube.pages(type, { limit }))) {
      list.version = versionOf({ metadata }).version;
      const objects = await search(type, items, name);
      list.objects.push(...objects.filter(({ plain, swept }) => plain.length + swept.length > 0));
    }
    return list;
  }
  // The snapshot behind a long list can be compacted between two pages.
  return read().catch((error: unknown) => (hasReason(error, "Expired") ? read() : Promise.reject(error)));
}

/** The API server prepares the next page while this one is searched. */
async function* readAhead<T>(pages: AsyncIterator<T>): AsyncGenerator<T> {
  for (let page = await pages.next(); !page.done; ) {
    const next = awaitedLater(pages.next());
    yield page.value;
    page = await next;
  }
}

/** The list with only these of each object's holds. */
export function only({ version, objects }: SearchedList, ...kinds: ("plain" | "swept")[]): ObservedList {
  const observed = objects.map((object) => {
    const { holder, uid } = object;
    return { holder, uid, version: object.version, holds: kinds.flatMap((kind) => object[kind]) };
  });
  return { version, objects: observed.filter(({ holds }) => holds.length > 0) };
}
