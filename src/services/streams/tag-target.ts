import type { Digest } from "#core/images/digest";
import { findImage, linkImage } from "#core/images/images";
import { outsideNameOf } from "#core/images/imports";
import { findByPrefix } from "#core/images/lookup";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { wantCopy } from "#core/images/remote";
import { type Repository, repositoryOfStream } from "#core/images/repositories";
import { isLocal, type StoredStream, specTagOf, streamKey, streamTable } from "#core/images/streams";
import { currentItem, itemsWith, type TagTarget } from "#core/images/tags";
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
export async function findTarget(db: Db, origin: OpenStream, source: StreamSource): Promise<TagTarget | undefined> {
  if (source.kind === "image") {
    const digest = await findByPrefix(db, origin.repository, source.digestPrefix);
    return digest && { digest, source: await sourceOf(db, origin, digest) };
  }
  const item = await currentItem(db, origin.repository, source.tag);
  const isHere = item?.digest && isLocal(specTagOf(origin.stream, source.tag));
  return item && { digest: item.digest, source: isHere ? null : item.source };
}

/** The name in another registry by which a stream's image is pulled, or null if it is pulled from here. */
export async function sourceOf(db: Db, { stream, repository }: OpenStream, digest: Digest): Promise<string | null> {
  const items = await itemsWith(db, repository, digest);
  if (items.some(({ tag, source }) => !source || isLocal(specTagOf(stream, tag)))) return null;
  return items[0]?.source ?? (await outsideNameOf(db, repository, digest)) ?? null;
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
