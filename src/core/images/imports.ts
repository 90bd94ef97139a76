import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import type { Digest } from "./digest.ts";
import { linkImage, type NewImage, recordManifest, releaseLeases } from "./images.ts";
import { findRemote, type ImageOrigin, noteRemote, type RemoteImage, remotePartsOf } from "./remote.ts";
import type { Repository } from "./repositories.ts";
import { touchStream } from "./streams.ts";

/** Stores verified manifests of another registry, each after its children, with none of their blobs. */
export async function putImported(
  tx: Tx,
  repository: Repository,
  images: NewImage[],
  remote: ImageOrigin,
): Promise<void> {
  for (const image of images) {
    await recordManifest(tx.db, image);
    await linkImage(tx, repository, repository, image.digest);
    await noteRemote(tx, repository, image.digest, remote);
  }
}

/** Marks an imported image as local if all its blobs have been copied. */
export async function finishCopy(tx: Tx, { repository, digest }: RemoteImage): Promise<void> {
  const remote = await findRemote(tx.db, repository, digest);
  if (!remote || !(await noteRemote(tx, repository, digest, remote))) return;
  await releaseLeases(tx.db, repository, digest);
  await touchStream(tx, repository);
}

/** The name in another registry of an image that is not here in full, and that nobody has asked to copy. */
export async function outsideNameOf(db: Db, repository: Repository, digest: Digest): Promise<string | undefined> {
  const part = (await remotePartsOf(db, repository, digest)).find(({ wanted }) => !wanted);
  return part && `${part.origin}@${digest}`;
}
