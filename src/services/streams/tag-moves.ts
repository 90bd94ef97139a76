import { linkImage, statesOf } from "#core/images/images";
import { clearFailures, noteFailures } from "#core/images/import-failures";
import type { RepositoryName } from "#core/images/registry-names";
import type { Repository } from "#core/images/repositories";
import { aliasesOf, findSpecTags } from "#core/images/spec-tags";
import { limitsTags } from "#core/images/stream-limits";
import { moveTags, touchStream } from "#core/images/streams";
import { type Actor, currentItems, TAGS_PER_TRANSACTION, type TagTarget } from "#core/images/tags";
import { keyOf } from "#core/kinds/objects";
import { ObjectTable, type StoredObject } from "#core/store/objects";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { batches, type Pace } from "#core/support/pace";
import { noSuchImage, type OpenStream, openStream } from "./tag-target.ts";

// A write moves its tags in the transaction that stores the spec. One with very many stores the moves instead, and
// makes them afterwards in short transactions. If the server dies in between, the import controller makes the rest.

/** What becomes of a spec tag that took a new generation. With none of the three, it is left to an import. */
export interface TagMove {
  name: string;
  target?: TagTarget;
  /** The tag that an alias follows. It is read at the move, or the alias could miss a push. */
  follows?: string;
  /** Why its source has no image. */
  missing?: string;
}

interface PendingMoves extends StoredObject {
  streamUid: string | undefined;
  generation: number;
  actor: Actor;
  moves: TagMove[];
}

const pendingTable = new ObjectTable<PendingMoves>("tagmoves.berth.dev");

/** Makes the moves of a write whose spec and images have been stored, or keeps them for `finishMoves`. */
export async function startMoves(tx: Tx, { stream, repository }: OpenStream, moves: TagMove[], actor: Actor) {
  const { namespace, name, uid: streamUid, generation = 1 } = stream.metadata ?? {};
  // A limit must judge all the moves while the write can still be refused.
  if (moves.length <= TAGS_PER_TRANSACTION || limitsTags(tx, repository))
    return makeMoves(tx, { stream, repository }, { generation, actor, moves });
  // Aliases come last, so that none takes an image that its tag is about to leave.
  const ordered = [...moves.filter(({ follows }) => !follows), ...moves.filter(({ follows }) => follows)];
  let position = 0;
  for await (const some of batches(ordered, undefined, TAGS_PER_TRANSACTION)) {
    const metadata = { namespace, name: `${name}:${streamUid}:${generation}:${String(position++).padStart(4, "0")}` };
    await pendingTable.put(tx, { metadata, streamUid, generation, actor, moves: some });
  }
}

/** Makes the moves that a stream has pending, and says whether it had any. Several callers share the work. */
export async function finishMoves(store: Store, name: RepositoryName, pace: Pace): Promise<boolean> {
  const next = (db: Db) => pendingTable.list(db, { namespace: name.project, prefix: `${name.stream}:`, limit: 1 });
  if ((await next(store.db)).length === 0) return false;
  const step = async (tx: Tx) => {
    const [pending] = await next(tx.db);
    if (!pending) return false;
    await pendingTable.remove(tx, keyOf(pending));
    const found = await openStream(tx.db, name);
    if (!found || found.stream.metadata?.uid !== pending.streamUid) return true;
    await makeMoves(tx, found, { ...pending, moves: await stillDue(tx, found.repository, pending) });
    await touchStream(tx, name);
    return true;
  };
  // The write was accepted, so a limit that has come since does not apply.
  while (await store.write(({ db, now }) => step({ db, now }))) await pace();
  return true;
}

/** Leaves out the tags that have changed or moved since, and brings back the images that a prune has taken. */
async function stillDue(tx: Tx, repository: Repository, { generation, moves }: PendingMoves): Promise<TagMove[]> {
  const names = moves.map(({ name }) => name);
  const [specs, items] = [await findSpecTags(tx.db, repository, names), await currentItems(tx.db, repository, names)];
  const due = moves.filter(
    ({ name }) => specs.get(name)?.tag.generation === generation && (items.get(name)?.generation ?? 0) < generation,
  );
  const digests = due.flatMap(({ target }) => target?.digest ?? []);
  const states = await statesOf(tx.db, repository, digests);
  for (const [digest, state] of states) if (state === "pruned") await linkImage(tx, repository, repository, digest);
  return due.map((move) => {
    const digest = move.target?.digest;
    if (!digest || (states.get(digest) ?? "deleted") !== "deleted") return move;
    return { name: move.name, missing: noSuchImage({ kind: "image", from: repository, digestPrefix: digest }).message };
  });
}

async function makeMoves(
  tx: Tx,
  { stream, repository }: OpenStream,
  { generation, actor, moves }: Omit<PendingMoves, "streamUid">,
): Promise<void> {
  const names = moves.map(({ name }) => name);
  const failures = moves.flatMap(({ name: tag, missing: message }) =>
    message ? { tag, generation, reason: "NotFound", message } : [],
  );
  await clearFailures(tx, repository, names);
  await noteFailures(tx, repository, failures);
  await moveTags(tx, repository, stream, await targetsOf(tx.db, repository, moves), actor);
}

/** An alias takes the image that its tag has, unless it follows one that moves now. */
async function targetsOf(db: Db, repository: Repository, moves: TagMove[]): Promise<Map<string, TagTarget>> {
  const followed = [...new Set(moves.flatMap(({ follows }) => follows ?? []))];
  const current = await currentItems(db, repository, followed);
  const targets = new Map<string, TagTarget>();
  for (const { name, follows = "", target = current.get(follows) } of moves) if (target) targets.set(name, target);
  if (followed.length > 0) for (const { name } of await aliasesOf(db, repository, targets.keys())) targets.delete(name);
  return targets;
}
