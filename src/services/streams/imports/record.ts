import { type ImportFailure, noteFailure, readFailures } from "#core/images/import-failures";
import type { Repository } from "#core/images/repositories";
import { moveTag, type SpecTag, type StoredStream, streamTable } from "#core/images/streams";
import { type Actor, currentItem, type HistoryItem } from "#core/images/tags";
import { StatusError } from "#core/kinds/status";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { sameJson } from "#core/support/json";
import { copyLocalTags, prepareSpecTags, specTagsByName } from "../spec-tags.ts";
import type { OpenStream } from "../tag-target.ts";
import { LAST_CHECK } from "./annotations.ts";
import type { TagImportResult } from "./lookups.ts";

/** A tag's current image and its last import failure. */
export interface TagImportState {
  item?: HistoryItem;
  failure?: ImportFailure;
}

export async function readImportStates(
  db: Db,
  repository: Repository,
  tags: SpecTag[],
): Promise<Map<string, TagImportState>> {
  const failures = await readFailures(db, repository);
  const progress = new Map<string, TagImportState>();
  for (const { name } of tags)
    progress.set(name, { item: await currentItem(db, repository, name), failure: failures.get(name) });
  return progress;
}

/** Whether nothing has been tried since the spec tag last changed. */
export function isPending({ generation = 0 }: SpecTag, { item, failure }: TagImportState = {}): boolean {
  return generation > Math.max(item?.generation ?? 0, failure?.generation ?? 0);
}

/** Whether storing a result would change the stream. */
export function changesStream({ tag, result }: TagImportResult, progress: TagImportState = {}): boolean {
  if (isPending(tag, progress)) return true;
  const { failure } = progress;
  if (result instanceof StatusError) return failure?.message !== result.message;
  return failure !== undefined || movesTag({ tag, result }, progress);
}

function movesTag({ result }: TagImportResult, { item }: TagImportState = {}): boolean {
  if (result instanceof StatusError) return false;
  return item?.digest !== result.target.digest || item.source !== result.target.source;
}

/**
 * Stores the spec tags of an import, with the image or the failure of each, and gives the stream. A tag that was
 * imported before and now gets another image takes a new generation. `check` is what the stream's annotation is to say.
 */
export async function recordImports(
  tx: Tx,
  { stream, repository }: OpenStream,
  outcomes: TagImportResult[],
  { actor, check, isNew = false }: { actor: Actor; check: string; isNew?: boolean },
): Promise<StoredStream> {
  const imported = outcomes.map(({ tag }) => tag);
  const progress = await readImportStates(tx.db, repository, imported);
  const specTags = specTagsByName(stream);
  for (const outcome of outcomes) {
    const { name } = outcome.tag;
    const old = specTags.get(name);
    const again = old && !isPending(old, progress.get(name)) && movesTag(outcome, progress.get(name));
    specTags.set(name, { ...old, ...outcome.tag, reference: undefined, generation: again ? 0 : old?.generation });
  }

  const previous = isNew ? undefined : stream;
  const tags = prepareSpecTags({ spec: { tags: [...specTags.values()] } }, previous);
  const spec = { ...stream.spec, tags: tags.length > 0 ? tags : undefined };
  const generation = (previous?.metadata?.generation ?? 0) + (sameJson(spec, previous?.spec) ? 0 : 1);
  const annotations = { ...stream.metadata?.annotations, [LAST_CHECK]: check };
  const stored = await streamTable.put(tx, {
    ...stream,
    metadata: { ...stream.metadata, generation, annotations },
    spec,
  });

  for (const { tag, result } of outcomes) {
    if (result instanceof StatusError) {
      await noteFailure(tx, repository, tag.name, { generation, reason: result.reason, message: result.message });
    } else {
      await result.store(tx, repository);
      await moveTag(tx, repository, stored, { tag: tag.name, target: result.target, actor });
    }
  }
  await copyLocalTags(tx, { stream: stored, repository }, previous);
  return stored;
}
