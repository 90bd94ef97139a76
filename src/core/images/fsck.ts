import { createHash } from "node:crypto";
import { Writable } from "node:stream";
import { type BlobStore, BlobStoreUnavailable } from "#core/store/blob-store";
import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { messageOf } from "#core/support/errors";
import { fairPace } from "#core/support/fair-queue";
import type { Pace } from "#core/support/pace";
import { algorithmOf, type Digest } from "./digest.ts";
import { checkImages, checkTags, type StoreDamage } from "./fsck-tables.ts";

// A check goes in short steps, so that it can show its progress and run beside a server's other work.

/** Damage as a user sees it, with the images that it affects. */
export interface StoreProblem extends Omit<StoreDamage, "repositoryId"> {
  /** The images that it harms, as `project/stream@digest`, each with its tags. */
  images: { image: string; tags: string[]; inTrash: boolean }[];
}

/** What one step of a store check found. */
export interface CheckStep {
  problems: StoreProblem[];
  checked: { images: number; blobs: number; bytes: number };
  /** Where the next step starts. The last step has none. */
  next?: string;
}

const BLOBS_PER_STEP = 200;
const BYTES_PER_STEP = 256 * 1024 * 1024;
const NOTHING = { images: 0, blobs: 0, bytes: 0 };

export async function checkTotals(db: Db): Promise<CheckStep["checked"]> {
  const images = db.selectFrom("images").select((e) => e.fn.countAll().as("count"));
  const blobs = db.selectFrom("blobs").select((e) => [e.fn.countAll().as("count"), e.fn.sum("size").as("bytes")]);
  const [{ count }, ofBlobs] = await Promise.all([images.executeTakeFirstOrThrow(), blobs.executeTakeFirstOrThrow()]);
  return { images: Number(count), blobs: Number(ofBlobs.count), bytes: Number(ofBlobs.bytes) };
}

/** Checks the tags, then the images, then the blobs. `from` is the `next` of the step before. */
export async function checkStep(store: Store, bytes: BlobStore, from = ""): Promise<CheckStep> {
  const [stage, reached = ""] = from.split(" ");
  const after = reached as Digest;
  const pace = fairPace("store check");
  async function step(damage: StoreDamage[], checked: Partial<CheckStep["checked"]>, next?: string) {
    const problems: StoreProblem[] = [];
    for (const one of damage) problems.push(await withImages(store.db, one, pace));
    return { problems, checked: { ...NOTHING, ...checked }, next };
  }
  if (stage === "blobs") {
    const { damage, checked, last } = await checkBlobs(store.db, bytes, after);
    return step(damage, checked, last && `blobs ${last}`);
  }
  if (stage === "images") {
    const { damage, digests } = await store.read((db) => checkImages(db, after));
    return step(damage, { images: digests.length }, digests.length > 0 ? `images ${digests.at(-1)}` : "blobs");
  }
  return step(await checkTags(store.db, pace), {}, "images");
}

async function checkBlobs(db: Db, bytes: BlobStore, after: Digest) {
  const blobs = db.selectFrom("blobs").select(["digest", "size", "created_at"]);
  const damage: StoreDamage[] = [];
  const checked = { blobs: 0, bytes: 0 };
  let last: Digest | undefined;
  for (const row of await blobs.where("digest", ">", after).orderBy("digest").limit(BLOBS_PER_STEP).execute()) {
    const { digest, size } = row;
    const why = await whatIsWrong(bytes, digest, size).catch((error: unknown) => {
      // An outage says nothing about the blob.
      if (error instanceof BlobStoreUnavailable) throw error;
      return `it cannot be read: ${messageOf(error)}`;
    });
    // A blob that was collected since it was listed is not damaged.
    if (why && (await blobs.where((e) => e.and(row)).executeTakeFirst())) damage.push({ kind: "blob", digest, why });
    last = digest;
    checked.blobs++;
    checked.bytes += size;
    if (checked.bytes >= BYTES_PER_STEP) break;
  }
  return { damage, checked, last };
}

async function whatIsWrong(bytes: BlobStore, digest: Digest, size: number): Promise<string | undefined> {
  const actualSize = await bytes.size(digest);
  if (actualSize !== undefined && actualSize !== size) return `it has ${actualSize} bytes, not ${size}`;
  const reader = await bytes.open(digest);
  if (!reader) return "its bytes are missing";
  const hash = createHash(algorithmOf(digest));
  const hashing = new Writable({
    write(piece, _encoding, done) {
      hash.update(piece);
      done();
    },
  });
  await reader.copyTo(hashing, size);
  const actual = `${algorithmOf(digest)}:${hash.digest("hex")}`;
  return actual === digest ? undefined : `its content has the digest ${actual}`;
}

/** Adds the affected images: those that have the damaged part, and the indexes above them. */
async function withImages(db: Db, { repositoryId, ...damage }: StoreDamage, pace: Pace): Promise<StoreProblem> {
  const harmed = new Set([damage.digest]);
  const images: StoreProblem["images"] = [];
  for (const digest of harmed) {
    for (const { image } of await db.selectFrom("image_parts").select("image").where("part", "=", digest).execute())
      harmed.add(image);
    const links = await db
      .selectFrom("repository_images as link")
      .innerJoin("repositories", "repositories.id", "link.repository_id")
      .select(["id", "project", "stream", "state"])
      .where("digest", "=", digest)
      .orderBy("id")
      .execute();
    for (const { id, project, stream, state } of links.filter(({ id }) => id === (repositoryId ?? id))) {
      const query = db.selectFrom("tags").select("name").orderBy("name");
      const tags = (await query.where((e) => e.and({ repository_id: id, digest })).execute()).map(({ name }) => name);
      images.push({ image: `${project}/${stream}@${digest}`, tags, inTrash: state !== "live" });
      await pace();
    }
    await pace();
  }
  return { ...damage, images };
}
