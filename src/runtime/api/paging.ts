import { formatKey, type KubeList, type KubeObject, keyOf, type ObjectKey } from "#core/kinds/objects";
import { compareText } from "#core/support/collections";
import { badRequest } from "./errors.ts";
import type { ListQuery } from "./resource.ts";

/**
 * Where the next page starts. Every page reports the first one's resourceVersion, so a watch from there replays
 * whatever changed while the client was paging.
 */
export interface Cursor {
  resourceVersion: string;
  after: ObjectKey;
}

export function readCursor({ continue: token }: ListQuery): Cursor | undefined {
  if (!token) return undefined;
  const [resourceVersion = "", namespace, ...rest] = Buffer.from(token, "base64url").toString().split("/");
  const name = rest.join("/");
  if (!/^\d+$/.test(resourceVersion) || !name) throw badRequest("the continue token is not valid");
  return { resourceVersion, after: { namespace: namespace || undefined, name } };
}

/** The first `limit` of these objects, with a token for the rest if there are more. */
export function page<T extends KubeObject>(objects: T[], resourceVersion: string, limit?: number): KubeList<T> {
  if (limit && objects.length > limit) return unfinishedPage(objects.slice(0, limit), resourceVersion);
  return { metadata: { resourceVersion }, items: objects };
}

/** One or more objects, with a token for what follows the last. */
export function unfinishedPage<T extends KubeObject>(items: T[], resourceVersion: string): KubeList<T> {
  const { namespace = "", name } = keyOf(items.at(-1) as T);
  const token = Buffer.from([resourceVersion, namespace, name].join("/")).toString("base64url");
  return { metadata: { resourceVersion, continue: token }, items };
}

/** The pages that make up the answer to a query, each as short as the storage likes. */
export async function* pagesOf<T extends KubeObject>(
  list: (query: ListQuery) => Promise<KubeList<T>>,
  query: ListQuery,
): AsyncGenerator<KubeList<T>> {
  let { limit, continue: token } = query;
  do {
    const next = await list({ ...query, limit, continue: token, partial: true });
    yield next;
    token = next.metadata.continue;
    limit &&= Math.max(limit - next.items.length, 0);
  } while (token && limit !== 0);
}

/** Selects, sorts and pages objects that are all at hand. */
export function pageOf<T extends KubeObject>(objects: T[], resourceVersion: string, query: ListQuery): KubeList<T> {
  const cursor = readCursor(query);
  const after = cursor ? formatKey(cursor.after) : "";
  const selected = objects
    .map((object) => ({ object, key: formatKey(keyOf(object)) }))
    .filter(({ object, key }) => key > after && query.selector.matches(object))
    .sort((a, b) => compareText(a.key, b.key))
    .map(({ object }) => object);
  return page(selected, cursor?.resourceVersion ?? resourceVersion, query.limit);
}
