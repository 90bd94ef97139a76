import type { Tx } from "#core/store/store";
import type { Db, Tables } from "#core/store/tables";
import { chunks } from "#core/support/collections";
import type { Digest } from "./digest.ts";
import type { Repository } from "./repositories.ts";
import type { Actor } from "./tags.ts";

export type ImageAction = Tables["image_events"]["action"];

/** Something that happened to a tag, or, with no tag, to an image. */
export interface HistoryEvent extends Actor {
  at: number;
  action: ImageAction | Tables["tag_events"]["action"];
  tag?: string;
  digest: Digest | null;
  source?: string | null;
}

export async function recordImageEvents(
  { db, now }: Tx,
  { id }: Repository,
  digests: Digest[],
  action: ImageAction,
  { user, via }: Actor,
): Promise<void> {
  for (const some of chunks(digests, 500)) {
    const rows = some.map((digest) => ({ repository_id: id, digest, action, actor: user, via, at: now }));
    await db.insertInto("image_events").values(rows).execute();
  }
}

/** The latest events, oldest first. Those of a tag include what became of the images that it has pointed at. */
export async function readEvents(
  db: Db,
  { id }: Repository,
  { tag, digest }: { tag?: string; digest?: Digest },
  limit: number,
): Promise<HistoryEvent[]> {
  let ofTags = db.selectFrom("tag_events").where("repository_id", "=", id);
  let ofImages = db.selectFrom("image_events").where("repository_id", "=", id).where("action", "!=", "blob-purged");
  if (digest) {
    ofTags = ofTags.where("digest", "=", digest);
    ofImages = ofImages.where("digest", "=", digest);
  } else if (tag) {
    ofTags = ofTags.where("tag", "=", tag);
    ofImages = ofImages.where("digest", "in", ofTags.select("digest").$castTo<{ digest: Digest }>());
  }
  const columns = ["at", "action", "digest", "actor as user", "via"] as const;
  const tagEvents = await ofTags.select(columns).select(["tag", "source"]).orderBy("id", "desc").limit(limit).execute();
  const imageEvents = await ofImages.select(columns).orderBy("id", "desc").limit(limit).execute();
  const events: HistoryEvent[] = [...tagEvents.reverse(), ...imageEvents.reverse()];
  return events.sort((a, b) => a.at - b.at).slice(-limit);
}

/** A manifest or a blob that `berth images delete --force` was run on. */
export interface Purge {
  digest: Digest;
  isManifest: boolean;
  user: string;
  at: number;
}

/** The purges in every repository, including those of deleted projects, oldest first. */
export async function readPurges(db: Db): Promise<Purge[]> {
  const query = db.selectFrom("image_events").select(["digest", "action", "actor as user", "at"]).orderBy("id");
  const events = await query.where("action", "in", ["purged", "blob-purged"]).execute();
  return events.map(({ action, ...event }) => ({ ...event, isManifest: action === "purged" }));
}
