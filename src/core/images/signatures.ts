import type { Db } from "#core/store/tables";
import type { Digest } from "./digest.ts";
import type { Repository } from "./repositories.ts";

// cosign, and clients of a registry with no referrers API, attach things to an image by a tag made from its digest:
// `sha256-<hex>`, with or without a suffix such as `.sig`. Such a tag keeps nothing by itself. It goes with its image,
// and comes back with it.

/** The `via` of a signature tag that is deleted because its image is pruned. */
export const WITH_ITS_IMAGE = "prune of the signed image";

/** A tag that attaches the image `digest` to the image `subject`. */
export interface Signature {
  tag: string;
  digest: Digest;
  subject: Digest;
}

/** The image that a tag's name says it belongs to. */
export function subjectOfTag(tag: string): Digest | undefined {
  const [, hex] = /^sha256-([a-f0-9]{64})(?:\.[a-z]+)?$/.exec(tag) ?? [];
  return hex ? `sha256:${hex}` : undefined;
}

/** The signatures among these images, including those whose tags a prune deleted. */
export function signaturesAmong(db: Db, repository: Repository, digests: Digest[]): Promise<Signature[]> {
  return read(latestEvents(db, repository).where("digest", "in", digests));
}

/** The signatures of one image, or of all. */
export function signaturesOf(db: Db, repository: Repository, subject?: Digest): Promise<Signature[]> {
  const prefix = subject?.replace(":", "-") ?? "sha256-";
  return read(latestEvents(db, repository).where((e) => e.between("tag", prefix, `${prefix}z`)));
}

function latestEvents(db: Db, { id }: Repository) {
  return db
    .selectFrom("tag_events as event")
    .select(["tag", "digest"])
    .where("repository_id", "=", id)
    .where((e) => e.or([e("action", "=", "set"), e("via", "=", WITH_ITS_IMAGE)]))
    .where(({ not, exists, selectFrom }) =>
      not(
        exists(
          selectFrom("tag_events as later")
            .select("later.id")
            .where("later.repository_id", "=", id)
            .whereRef("later.tag", "=", "event.tag")
            .whereRef("later.id", ">", "event.id"),
        ),
      ),
    );
}

async function read(query: ReturnType<typeof latestEvents>): Promise<Signature[]> {
  return (await query.execute()).flatMap(({ tag, digest }) => {
    const subject = subjectOfTag(tag);
    return subject && digest ? [{ tag, digest, subject }] : [];
  });
}
