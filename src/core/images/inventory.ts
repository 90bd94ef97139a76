import type { Db } from "#core/store/tables";
import { batches, type Pace, pages } from "#core/support/pace";
import type { Digest } from "./digest.ts";
import { type Hold, holdsAmong, resolveHolds } from "./holds.ts";
import type { LinkState } from "./images.ts";
import { INDEX_TYPES, imageSizeOf, parseManifest } from "./manifest.ts";
import type { Repository } from "./repositories.ts";
import { type Signature, signaturesAmong, signaturesOf } from "./signatures.ts";
import { readHistory } from "./tags.ts";

/** An image's state in one repository, as a prune sees it. */
export interface InventoryImage {
  digest: Digest;
  state: LinkState;
  linkedAt: number;
  trashedAt: number | null;
  deferredBy: string | null;
  /** The size of the manifest alone. */
  size: number;
}

/** A dependency between two images: keeping `from` keeps `to`. */
export interface ImageEdge {
  from: Digest;
  to: Digest;
  as: "child" | "referrer";
}

/** One item of a tag's history. */
export interface TagRevision {
  id: number;
  tag: string;
  digest: Digest | null;
  createdAt: number;
  /** 1 for what the tag points at now. */
  revision: number;
}

/** Some images of a repository, with all that could keep them. */
export interface Inventory {
  images: Map<Digest, InventoryImage>;
  edges: ImageEdge[];
  history: TagRevision[];
  holds: Hold[];
}

const PAGE = 1000;

/** Reads a whole repository in pages while writes go on, so the result can base a plan but not a removal. */
export async function takeInventory(db: Db, repository: Repository, now: number, pace: Pace): Promise<Inventory> {
  const inventory: Inventory = { images: new Map(), edges: [], history: [], holds: [] };
  const read = (last: Link | undefined, size: number) => linksAfter(db, repository, last, size).execute();
  for await (const page of pages<Link>(PAGE, pace, read)) {
    addLinks(inventory, page);
    const indexes = page.filter(({ isIndex }) => isIndex).map(({ digest }) => digest);
    if (indexes.length > 0) addChildren(inventory, await children(db).where("image", "in", indexes).execute());
  }
  addSignatures(inventory, await signaturesOf(db, repository));
  inventory.history = await readRevisions(db, repository, pace);
  inventory.holds = await resolveHolds(db, repository, now);
  return inventory;
}

/**
 * These images and all that reach them, with the current tags but no older revisions. It is small enough to take in
 * the transaction that removes them.
 */
export async function inventoryAbove(db: Db, repository: Repository, digests: Digest[], now: number) {
  const inventory: Inventory = { images: new Map(), edges: [], history: [], holds: [] };
  const seen = new Set<Digest>();
  for (let level = digests; level.length > 0; ) {
    const known = inventory.edges.length;
    for (const digest of level) seen.add(digest);
    for await (const some of batches(level)) await addImages(inventory, db, repository, some, now);
    level = [...new Set(inventory.edges.slice(known).map(({ from }) => from))].filter((digest) => !seen.has(digest));
  }
  return inventory;
}

/** An image with the indexes above it, all that those reach, and all that reaches any of them. */
export async function inventoryAround(db: Db, repository: Repository, digest: Digest, now: number): Promise<Inventory> {
  const above = await inventoryAbove(db, repository, [digest], now);
  const reached = new Set(above.images.keys());
  for (const image of reached) {
    const parts = await children(db).where("image", "=", image).execute();
    const referrers = await db.selectFrom("images").select("digest").where("subject", "=", image).execute();
    for (const { part } of parts) reached.add(part);
    for (const one of [...referrers, ...(await signaturesOf(db, repository, image))]) reached.add(one.digest);
  }
  const inventory = reached.size > above.images.size ? await inventoryAbove(db, repository, [...reached], now) : above;
  // The indexes of other repositories keep nothing here.
  return {
    ...inventory,
    edges: inventory.edges.filter(({ from, as }) => as !== "child" || inventory.images.has(from)),
  };
}

async function addImages(inventory: Inventory, db: Db, repository: Repository, wanted: Digest[], now: number) {
  const found = await links(db, repository).where("link.digest", "in", wanted).execute();
  const digests = found.map(({ digest }) => digest);
  if (digests.length === 0) return;
  addLinks(inventory, found);
  addChildren(inventory, await children(db).where("part", "in", digests).execute());
  addSignatures(inventory, await signaturesAmong(db, repository, digests));
  const tags = db.selectFrom("tags").select(["name as tag", "digest"]).where("repository_id", "=", repository.id);
  for (const tag of await tags.where("digest", "in", digests).execute())
    inventory.history.push({ ...tag, id: 0, createdAt: now, revision: 1 });
  for (const hold of await holdsAmong(db, repository, digests, now)) inventory.holds.push(hold);
}

type Link = Awaited<ReturnType<ReturnType<typeof links>["execute"]>>[number];

function links(db: Db, { id }: Repository) {
  return db
    .selectFrom("repository_images as link")
    .innerJoin("images", "images.digest", "link.digest")
    .select(["link.digest", "state", "linked_at as linkedAt", "trashed_at as trashedAt", "size", "subject"])
    .select("deferred_by as deferredBy")
    .select((e) => e("media_type", "in", INDEX_TYPES).as("isIndex"))
    .where("link.repository_id", "=", id);
}

function linksAfter(db: Db, repository: Repository, last: { digest: Digest } | undefined, size: number) {
  const page = links(db, repository).orderBy("link.digest").limit(size);
  return last ? page.where("link.digest", ">", last.digest) : page;
}

function children(db: Db) {
  return db.selectFrom("image_parts").select(["image", "part"]).where("role", "=", "child");
}

function addLinks({ images, edges }: Inventory, found: Link[]): void {
  for (const image of found) {
    images.set(image.digest, image);
    if (image.subject) edges.push({ from: image.subject, to: image.digest, as: "referrer" });
  }
}

function addChildren({ edges }: Inventory, parts: { image: Digest; part: Digest }[]): void {
  for (const { image, part } of parts) edges.push({ from: image, to: part, as: "child" });
}

function addSignatures({ edges }: Inventory, signatures: Signature[]): void {
  for (const { subject, digest } of signatures) edges.push({ from: subject, to: digest, as: "referrer" });
}

/** Each tag's history, newest first. */
async function readRevisions(db: Db, repository: Repository, pace: Pace): Promise<TagRevision[]> {
  const history: TagRevision[] = [];
  for await (const items of batches(await readHistory(db, repository, undefined, pace), pace)) {
    for (const { id, tag, digest, createdAt } of items) {
      const newer = history.at(-1);
      history.push({ id, tag, digest, createdAt, revision: newer?.tag === tag ? newer.revision + 1 : 1 });
    }
  }
  return history;
}

/** The images that a tag took from another registry. */
export async function importedImages(db: Db, { id }: Repository): Promise<Set<Digest | null>> {
  const events = db.selectFrom("tag_events").select("digest").distinct().where("repository_id", "=", id);
  return new Set((await events.where("source", "is not", null).execute()).map(({ digest }) => digest));
}

/** The size of each image's config and layers, as its manifest gives them. */
export async function imageSizes(db: Db, repository: Repository, pace: Pace): Promise<Map<Digest, number>> {
  const sizes = new Map<Digest, number>();
  const read = (last: { digest: Digest } | undefined, size: number) =>
    linksAfter(db, repository, last, size).select(["manifest", "media_type"]).execute();
  for await (const page of pages(PAGE, pace, read)) {
    for (const { digest, manifest, media_type } of page)
      sizes.set(digest, imageSizeOf(parseManifest(manifest, media_type)));
  }
  return sizes;
}
