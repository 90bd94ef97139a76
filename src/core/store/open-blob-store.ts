import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { readIfPresent, writeAtomically } from "#core/support/files";
import type { BlobStore } from "./blob-store.ts";
import { FileBlobStore } from "./file-blob-store.ts";
import { syncToDisk } from "./file-transfer.ts";
import { MARKER, pair } from "./pairing.ts";
import type { S3Settings } from "./s3/settings.ts";
import type { StoreAccess } from "./store.ts";

/** Opens the bucket if one is configured, else the folder. Refuses one that belongs to another store. */
export async function openBlobStore(
  store: StoreAccess,
  folder: string,
  s3: S3Settings | undefined,
): Promise<BlobStore> {
  if (s3) return (await import("./s3/s3-blob-store.ts")).S3BlobStore.open(store, s3);
  await pair(store, {
    name: folder,
    newId: randomUUID(),
    readMarker: () => readIfPresent(join(folder, MARKER)),
    writeMarker: (text) => writeAtomically(join(folder, MARKER), text).then(() => syncToDisk(folder)),
  });
  return FileBlobStore.open(folder);
}
