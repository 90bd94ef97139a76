import { sql } from "kysely";
import { ESSENTIAL } from "#core/store/group-commit";
import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { type Digest, isDigest } from "./digest.ts";
import { isTagHeld } from "./holds.ts";
import type { ImageContent, LinkState } from "./images.ts";
import type { Repository, RepositoryKey } from "./repositories.ts";
import { restoreImage } from "./restore.ts";

/** An image that a pull may get. */
export interface Pullable extends ImageContent {
  repository: Repository;
  state: Exclude<LinkState, "deleted">;
  /** The tag is gone, and resolves only because something still names it. */
  byDeletedTag: boolean;
}

/** Identifies an image in one repository. */
export interface ImageKey {
  key: RepositoryKey;
  digest: Digest;
}

/** The image that a pull of this tag or digest gets. It needs no transaction, and looking changes nothing. */
export async function findPullable(
  db: Db,
  key: RepositoryKey,
  reference: string,
  now: number,
): Promise<Pullable | undefined> {
  if (isDigest(reference)) return (await findPullables(db, [{ key, digest: reference }]))[0];
  const found = await byTag(db, key, reference);
  if (!found) return undefined;
  const image = asPullable(key, found, found.action === "deleted");
  return image?.byDeletedTag && !(await isTagHeld(db, image.repository, reference, now)) ? undefined : image;
}

/** Finds the images of many digests with one query, in the order given. */
export async function findPullables(db: Db, wanted: ImageKey[]): Promise<(Pullable | undefined)[]> {
  const rows = new Map((await byDigests(db, wanted)).map((row) => [row.position, row]));
  return wanted.map(({ key }, position) => {
    const row = rows.get(position);
    return row && asPullable(key, row, false);
  });
}

type Row = ImageContent & { id: number; project: string; state: LinkState };

function asPullable({ projectUid, stream }: RepositoryKey, row: Row, byDeletedTag: boolean): Pullable | undefined {
  const { id, project, state, digest, mediaType, bytes } = row;
  if (state === "deleted") return undefined;
  return { digest, mediaType, bytes, repository: { id, projectUid, project, stream }, state, byDeletedTag };
}

// One query each, since with PostgreSQL every other would be a trip over the network. SQLite keeps the order of
// cross joins.

const COLUMNS = [
  "repositories.id",
  "project",
  "state",
  "images.digest",
  "media_type as mediaType",
  "manifest as bytes",
] as const;

function byDigests(db: Db, wanted: ImageKey[]) {
  const rows = wanted.map(({ key, digest }, at) => sql`(${sql.lit(at)}, ${key.projectUid}, ${key.stream}, ${digest})`);
  type Wanted = { position: number; uid: string; name: string; digest: Digest };
  return db
    .with("wanted(position, uid, name, digest)", () => sql<Wanted>`(values ${sql.join(rows)})`)
    .selectFrom("wanted")
    .crossJoin("repositories")
    .crossJoin("repository_images as link")
    .crossJoin("images")
    .select([...COLUMNS, "wanted.position"])
    .whereRef("project_uid", "=", "wanted.uid")
    .whereRef("stream", "=", "wanted.name")
    .whereRef("link.repository_id", "=", "repositories.id")
    .whereRef("link.digest", "=", "wanted.digest")
    .whereRef("images.digest", "=", "link.digest")
    .execute();
}

function byTag(db: Db, { projectUid, stream }: RepositoryKey, tag: string) {
  return db
    .selectFrom("repositories")
    .crossJoin("tag_events as event")
    .crossJoin("repository_images as link")
    .crossJoin("images")
    .select([...COLUMNS, "event.action"])
    .where("project_uid", "=", projectUid)
    .where("stream", "=", stream)
    .where("event.id", "=", ({ selectFrom }) =>
      selectFrom("tag_events")
        .select(({ fn }) => fn.max("tag_events.id").as("newest"))
        .whereRef("tag_events.repository_id", "=", "repositories.id")
        .where("tag_events.tag", "=", tag),
    )
    .whereRef("link.repository_id", "=", "repositories.id")
    .whereRef("link.digest", "=", "event.digest")
    .whereRef("images.digest", "=", "link.digest")
    .executeTakeFirst();
}

/** Restores a pruned image for a pull. Returns it as it was before, or undefined if it has been removed since. */
export function restoreForPull(store: Store, { repository, digest }: Pullable, user: string) {
  return store.write(async (tx) => {
    const image = await findPullable(tx.db, repository, digest, tx.now);
    if (image?.state === "pruned") await restoreImage(tx, repository, digest, { user, via: "pull" });
    return image;
  }, ESSENTIAL);
}
