import { ensureRepository, type RepositoryKey } from "#core/images/repositories";
import { isLocal, type OwnedTag, putSpecTags, removeSpecTags, type SpecTag } from "#core/images/spec-tags";
import { type StoreImages, stageImages } from "#core/images/staging";
import { copyLocalTags, type StoredStream, streamTable } from "#core/images/streams";
import type { Tx } from "#core/store/store";
import { sameJson } from "#core/support/json";
import { batches, type Pace } from "#core/support/pace";
import type { Call } from "#runtime/api/resource";
import { checkSize } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import { withoutLastCheck } from "./imports/annotations.ts";
import { type ImageStream, ImageStreams } from "./schemas.ts";
import { actorOf, checkGrowth, prepareSpecTags } from "./spec-tags.ts";
import { splitStream } from "./stream-parts.ts";
import { startMoves, type TagMove } from "./tag-moves.ts";
import { refuseCycles, resolveTags } from "./tag-resolution.ts";

// A write of a stream is worked out with no lock. Its transaction then touches only the tags that differ.

const MAX_WARNINGS = 20;

/** What a client's write changes in a stream. */
export interface StreamChange {
  stream: StoredStream;
  /** The spec tags that are new or differ, each with what it replaces. */
  written: (OwnedTag & { old?: SpecTag })[];
  removed: SpecTag[];
  isEmpty: boolean;
}

/** A change whose tags have been resolved. */
export interface StagedChange extends StreamChange {
  key: RepositoryKey;
  moves: TagMove[];
  storeImages: StoreImages;
}

/** Defaults and validates what a client sent. Spec tags that are in neither stream are left as they are. */
export async function planChange(
  context: Context,
  call: Call,
  { sent, previous }: { sent: ImageStream; previous?: ImageStream },
  pace: Pace,
): Promise<StreamChange> {
  const tags = await prepareSpecTags(context, sent, previous, call, pace);
  const { lookupPolicy = { local: false }, dockerImageRepository } = sent.spec ?? {};
  const spec = { lookupPolicy, dockerImageRepository, tags: tags.length > 0 ? tags : undefined };
  const isNewRepository = dockerImageRepository !== previous?.spec?.dockerImageRepository;
  const { metadata = {} } = isNewRepository ? withoutLastCheck(sent) : sent;
  await pace();
  const generation = (previous?.metadata?.generation ?? 0) + (sameJson(spec, previous?.spec) ? 0 : 1);
  const prepared = { ...sent, metadata: { ...metadata, generation }, spec, status: undefined };
  await pace();
  const next = await splitStream((await call.recordOwners?.(ImageStreams, previous, prepared)) ?? prepared, pace);
  const before = await splitStream(previous ?? {}, pace);
  checkSize(next.stream, before.stream);

  const left = new Map(before.tags.map((owned) => [owned.tag.name, owned]));
  const written: StreamChange["written"] = [];
  for await (const some of batches(next.tags, pace)) {
    for (const owned of some) {
      const old = left.get(owned.tag.name);
      left.delete(owned.tag.name);
      if (!old || !isSame(old, owned)) written.push({ ...owned, old: old?.tag });
    }
  }
  const removed = [...left.values()].map(({ tag }) => tag);
  const isEmpty = written.length + removed.length === 0 && sameJson(next.stream, before.stream);
  return { stream: next.stream, written, removed, isEmpty };
}

function isSame({ tag, owners = "{}" }: OwnedTag, { tag: other, owners: theirs = "{}" }: OwnedTag): boolean {
  return sameJson(tag, other) && (owners === theirs || sameJson(JSON.parse(owners), JSON.parse(theirs)));
}

/** Finds the images of the tags that take a new generation. */
export async function stageChange(
  context: Context,
  { dryRun }: Call,
  key: RepositoryKey,
  change: StreamChange,
  pace: Pace,
): Promise<StagedChange> {
  const tags = change.written.filter(({ tag, old }) => tag.generation !== old?.generation).map(({ tag }) => tag);
  const { moves, images } = await resolveTags(context, key, tags, pace);
  const storeImages = await stageImages(context.store, key, images, { dryRun, pace });
  return { ...change, key, moves, storeImages };
}

export async function storeChange(tx: Tx, call: Call, change: StagedChange): Promise<StoredStream> {
  const { key, written, removed, moves } = change;
  const namesOf = (tags: SpecTag[]) => tags.map(({ name }) => name);
  const repository = await ensureRepository(tx, key);
  const stored = await streamTable.put(tx, change.stream);
  await removeSpecTags(tx, key, namesOf(removed));
  await putSpecTags(tx, key, written);
  const replaced = [...removed, ...written.flatMap(({ old }) => old ?? [])];
  const tags = written.map(({ tag }) => tag);
  await checkGrowth(tx.db, key, replaced, tags);
  await refuseCycles(tx.db, key, moves);

  await change.storeImages(tx, repository);
  await startMoves(tx, { stream: stored, repository }, moves, actorOf(call));
  // A tag that moves is copied then, and its present image need not be.
  const moving = new Set(moves.filter(({ target, follows }) => target ?? follows).map(({ name }) => name));
  const nowLocal = written.filter(({ tag, old }) => isLocal(tag) && !isLocal(old) && !moving.has(tag.name));
  await copyLocalTags(tx, repository, namesOf(nowLocal.map(({ tag }) => tag)));
  for (const { name, missing } of moves.filter(({ missing }) => missing).slice(0, MAX_WARNINGS))
    call.warn(`tag ${name}: ${missing}`);
  return stored;
}
