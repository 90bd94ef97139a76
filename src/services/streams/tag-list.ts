import { repositoryOfStream } from "#core/images/repositories";
import { specTagsIn } from "#core/images/spec-tags";
import { type StoredStream, streamTable } from "#core/images/streams";
import { type KubeList, type KubeObject, keyOf, type ObjectKey } from "#core/kinds/objects";
import { parseStreamTag } from "#core/kinds/stream-names";
import { readRevisions } from "#core/store/objects";
import type { Db } from "#core/store/tables";
import { compareText } from "#core/support/collections";
import { fairPace } from "#core/support/fair-queue";
import { BATCH_SIZE, type Pace, pages } from "#core/support/pace";
import { page, readCursor } from "#runtime/api/paging";
import type { Call, ListQuery } from "#runtime/api/resource";
import { flowOf } from "#runtime/auth/flows";
import type { Context } from "#runtime/controller/context";
import { nameOf } from "./spec-tags.ts";
import { readTags, type TagView } from "./tag-views.ts";

const STREAMS_PER_QUERY = 100;

/** Some tags of one stream. */
interface TagNames {
  stream: StoredStream;
  tags: string[];
}

/** Lists tags in order of project, stream and tag. A page costs the same wherever it starts. */
export async function listTagViews<T extends KubeObject>(
  { store: { db }, names }: Context,
  { hasHistory, exists, view }: TagView<T>,
  { namespace, user }: Call,
  query: ListQuery,
): Promise<KubeList<T>> {
  const { selector, partial } = query;
  const pace = fairPace(flowOf(user));
  const cursor = readCursor(query);
  const resourceVersion = cursor?.resourceVersion ?? String((await readRevisions(db)).latest);
  const limit = partial ? Math.min(query.limit ?? BATCH_SIZE, BATCH_SIZE) : query.limit;
  const candidates =
    namespace && selector.name ? named(db, namespace, selector.name) : tagsAfter(db, namespace, cursor?.after, pace);
  const found: T[] = [];
  for await (const { stream, tags } of candidates) {
    const read = await readTags(db, stream, tags, { names, hasHistory, pace });
    found.push(...read.filter(exists).map(view).filter(selector.matches));
    if (limit && found.length > limit) break;
  }
  return page(found, resourceVersion, limit);
}

async function* named(db: Db, namespace: string, name: string): AsyncGenerator<TagNames> {
  const parts = parseStreamTag(name);
  const stream = await streamTable.get(db, { namespace, name: parts.stream });
  if (stream) yield { stream, tags: [parts.tag] };
}

async function* tagsAfter(db: Db, namespace: string | undefined, after: ObjectKey | undefined, pace: Pace) {
  const { stream: name, tag } = parseStreamTag(after?.name ?? "");
  const start = after && { namespace: namespace ?? after.namespace, name };
  const unfinished = start && (await streamTable.get(db, start));
  if (unfinished) yield* tagsOf(db, unfinished, tag, pace);
  const read = (last: StoredStream | undefined, limit: number) =>
    streamTable.list(db, { namespace, after: last ? keyOf(last) : start, limit });
  for await (const streams of pages(STREAMS_PER_QUERY, pace, read))
    for (const stream of streams) yield* tagsOf(db, stream, "", pace);
}

/** The tags of a stream's spec and of its status, from behind `after`. */
async function* tagsOf(db: Db, stream: StoredStream, after: string, pace: Pace): AsyncGenerator<TagNames> {
  const repository = await repositoryOfStream(db, nameOf(stream));
  if (!repository) return;
  const inSpec = specTagsIn(db, repository).select("name").orderBy("name");
  const inStatus = db.selectFrom("tags").select("name").where("repository_id", "=", repository.id).orderBy("name");
  async function read(last: string | undefined, size: number): Promise<string[]> {
    const rows = [
      ...(await inSpec
        .where("name", ">", last ?? after)
        .limit(size)
        .execute()),
      ...(await inStatus
        .where("name", ">", last ?? after)
        .limit(size)
        .execute()),
    ];
    return [...new Set(rows.map(({ name }) => name))].sort(compareText).slice(0, size);
  }
  // One more than a page of a list has, so that a full page knows that it is not the last.
  for await (const tags of pages(BATCH_SIZE + 1, pace, read)) yield { stream, tags };
}
