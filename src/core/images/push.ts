import type { Tx } from "#core/store/store";
import { type NewImage, putImage } from "./images.ts";
import type { Repository } from "./repositories.ts";
import { ensureStream, moveTag, touchStream } from "./streams.ts";
import type { Actor } from "./tags.ts";

/** The last step of a push: the image, its tags and its stream appear together or not at all. */
export async function acceptPush(
  tx: Tx,
  repository: Repository,
  image: NewImage,
  tags: string[],
  actor: Actor,
): Promise<void> {
  await putImage(tx, repository, image);
  if (tags.length === 0) return;
  const stream = await ensureStream(tx, repository);
  const target = { digest: image.digest, source: null };
  let moved = false;
  for (const tag of tags) moved = (await moveTag(tx, repository, stream, { tag, target, actor })) || moved;
  if (moved) await touchStream(tx, repository);
}
