import type { Digest } from "#core/images/digest";
import { findImage, linkImage } from "#core/images/images";
import { outsideNameOf } from "#core/images/imports";
import { findByPrefix } from "#core/images/lookup";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { wantCopy } from "#core/images/remote";
import { type Repository, repositoryOfStream } from "#core/images/repositories";
import { findSpecTag, isLocal } from "#core/images/spec-tags";
import { type StoredStream, streamKey, streamTable } from "#core/images/streams";
import { currentItem, sourceInHistory, type TagTarget } from "#core/images/tags";
import { StatusError } from "#core/kinds/status";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import type { StreamSource } from "./tag-source.ts";

/** A stored ImageStream with its repository. */
export interface OpenStream {
  stream: StoredStream;
  repository: Repository;
}

export async function openStream(db: Db, name: RepositoryName): Promise<OpenStream | undefined> {
  const stream = await streamTable.get(db, streamKey(name));
  const repository = stream && (await repositoryOfStream(db, name));
  return repository && { stream, repository };
}

/** Resolves a source in its stream. An image that pods pull from Berth stays local under its new tag. */
export async function findTarget(db: Db, origin: Repository, source: StreamSource): Promise<TagTarget | undefined> {
  if (source.kind === "image") {
    const digest = await findByPrefix(db, origin, source.digestPrefix);
    return digest && { digest, source: await sourceOf(db, origin, digest) };
  }
  const item = await currentItem(db, origin, source.tag);
  const isHere = item?.digest && item.source && isLocal(await findSpecTag(db, origin, source.tag));
  return item && { digest: item.digest, source: isHere ? null : item.source };
}

/** The name in another registry by which a stream's image is pulled, or null if it is pulled from here. */
export async function sourceOf(db: Db, repository: Repository, digest: Digest): Promise<string | null> {
  const source = await sourceInHistory(db, repository, digest);
  return source === undefined ? ((await outsideNameOf(db, repository, digest)) ?? null) : source;
}

/** Links a target's image to `repository`, so that it no longer depends on the stream that it came from. */
export async function adoptTarget(
  tx: Tx,
  origin: Repository,
  repository: Repository,
  target: TagTarget,
): Promise<void> {
  const { digest, source } = target;
  if (!digest) return;
  const image = await findImage(tx.db, origin, digest);
  if (!image || image.state === "deleted") throw noSuchImage({ kind: "image", from: origin, digestPrefix: digest });
  await linkImage(tx, origin, repository, digest);
  if (!source) await wantCopy(tx, repository, digest);
}

export function noSuchImage(source: StreamSource): StatusError {
  const wanted = source.kind === "tag" ? `:${source.tag}` : `@${source.digestPrefix}`;
  return new StatusError("NotFound", `there is no image ${formatRepository(source.from)}${wanted}`);
}
