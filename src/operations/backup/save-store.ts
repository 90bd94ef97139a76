import type { Digest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import type { BlobStore } from "#core/store/blob-store";
import type { ReadOnlyStore } from "#core/store/read-only";
import { readSetting } from "#core/store/settings";
import type { Db } from "#core/store/tables";
import { forEachConcurrently } from "#core/support/concurrency";
import { Failure } from "#core/support/errors";
import { pages, unpaced } from "#core/support/pace";
import type { ArchiveWriter } from "./archive.ts";
import type { BackupManifest } from "./manifest.ts";
import { saveTables } from "./tables.ts";

/** A store that is being backed up. It is only read, and may be in use. */
export interface StoreToSave {
  store: ReadOnlyStore;
  bytes: BlobStore;
  /** Called just before each snapshot of the tables. */
  beforeSnapshot(): Promise<void>;
  onProgress(done: number, total: number): void;
}

type BlobRow = { digest: Digest; size: number; created_at: number };

const BLOBS_AT_ONCE = 8;
const MAX_SNAPSHOTS = 10;

/**
 * Saves one state of the tables with every blob that it names, and holds up no writer or prune to do so. The blobs
 * go first, so a snapshot needs only the few that came since. If a prune takes one of those, another snapshot is due.
 */
export async function saveStore(
  archive: ArchiveWriter,
  source: StoreToSave,
): Promise<Pick<BackupManifest, "store" | "tables">> {
  await saveBlobs(archive, source, source.store.db, source.onProgress);
  for (let tries = 0; tries < MAX_SNAPSHOTS; tries++) {
    await source.beforeSnapshot();
    const saved = await source.store.read(async (snapshot) => {
      const [id, format] = [await readSetting(snapshot, "id"), Number(await readSetting(snapshot, "format"))];
      if (!(await saveBlobs(archive, source, snapshot))) return undefined;
      return { store: { id, format }, tables: await saveTables(archive, snapshot, format) };
    });
    if (saved) return saved;
  }
  throw new Failure(`${MAX_SNAPSHOTS} times over, a new blob was removed before it could be copied; try again later`);
}

/** Copies the blobs that `db` names, and returns whether the backup now has them all. */
async function saveBlobs(archive: ArchiveWriter, source: StoreToSave, db: Db, onProgress?: StoreToSave["onProgress"]) {
  const sizes = db.selectFrom("blobs").select((e) => e.fn.sum("size").as("total"));
  const total = onProgress ? Number((await sizes.executeTakeFirstOrThrow()).total) : 0;
  const all = db.selectFrom("blobs").select(["digest", "size", "created_at"]).orderBy("digest");
  const read = (last: BlobRow | undefined, size: number) =>
    (last ? all.where("digest", ">", last.digest) : all).limit(size).execute();
  let [done, isWhole] = [0, true];
  for await (const page of pages(1000, unpaced, read)) {
    await forEachConcurrently(page, BLOBS_AT_ONCE, async (blob) => {
      if (!(await archive.has(blob)) && !(await saveBlob(archive, source, blob))) isWhole = false;
      done += blob.size;
      onProgress?.(done, total);
    });
  }
  return isWhole;
}

/** Copies a blob. Returns false if it has been removed since it was listed. */
async function saveBlob(archive: ArchiveWriter, { store, bytes }: StoreToSave, blob: BlobRow): Promise<boolean> {
  let failure: unknown;
  try {
    const reader = await bytes.open(blob.digest);
    if (reader) return Boolean(await archive.add(reader.pieces(), blob));
  } catch (error) {
    failure = error;
  }
  const row = store.db.selectFrom("blobs").select("digest");
  if (!(await row.where((e) => e.and(blob)).executeTakeFirst())) return false;
  if (failure && !(failure instanceof RegistryError)) throw failure;
  const why = failure ? "has the wrong content" : "is missing";
  throw new Failure(
    `the store is damaged: the blob ${blob.digest} ${why}. \`berth fsck\` names the images that have it.`,
  );
}
