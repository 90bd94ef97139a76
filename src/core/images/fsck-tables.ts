import type { InferResult } from "kysely";
import type { Db } from "#core/store/tables";
import { groupBy } from "#core/support/collections";
import { messageOf } from "#core/support/errors";
import { BATCH_SIZE, type Pace, pages } from "#core/support/pace";
import { isCopyRepository } from "./copies.ts";
import { algorithmOf, type Digest, digestOf } from "./digest.ts";
import { blobsOf, type Manifest, neededBlobsOf, parseManifest } from "./manifest.ts";

/** One inconsistency that a check of the store found. */
export interface StoreDamage {
  kind: "blob" | "manifest" | "tag";
  digest: Digest;
  why: string;
  /** Set when it concerns only one repository. */
  repositoryId?: number;
}

const IMAGES_PER_STEP = 50;

/** Each tag of an image in this registry must point at one that its repository has. */
export async function checkTags(db: Db, pace: Pace): Promise<StoreDamage[]> {
  const all = db
    .selectFrom("tags")
    .innerJoin("repositories", "repositories.id", "tags.repository_id")
    .leftJoin("repository_images as link", (join) =>
      join.onRef("link.repository_id", "=", "tags.repository_id").onRef("link.digest", "=", "tags.digest"),
    )
    .select(["id", "project", "stream", "name", "tags.digest", "link.state"])
    .orderBy("tags.repository_id")
    .orderBy("name");
  type Row = InferResult<typeof all>[number];
  const read = (last: Row | undefined, size: number) =>
    (last ? all.where((e) => e(e.refTuple("tags.repository_id", "name"), ">", e.tuple(last.id, last.name))) : all)
      .limit(size)
      .execute();
  const rows: Row[] = [];
  for await (const page of pages(BATCH_SIZE, pace, read))
    rows.push(...page.filter(({ digest, state }) => digest && (!state || state === "deleted")));
  return rows.map(({ id, project, stream, name, digest }) => ({
    kind: "tag",
    digest: digest as Digest,
    why: `${project}/${stream}:${name} points at it, but the repository does not have it`,
    repositoryId: id,
  }));
}

/** Checks the next few manifests against their digests, and against what each repository has of their parts. */
export async function checkImages(db: Db, after: Digest): Promise<{ damage: StoreDamage[]; digests: Digest[] }> {
  const images = db.selectFrom("images");
  const rows = await images
    .select("digest")
    .where("digest", ">", after)
    .orderBy("digest")
    .limit(IMAGES_PER_STEP)
    .execute();
  const damage: StoreDamage[] = [];
  for (const { digest } of rows) {
    const row = await images.select(["manifest", "media_type"]).where("digest", "=", digest).executeTakeFirstOrThrow();
    const manifest = readManifest(digest, row.manifest, row.media_type);
    if (typeof manifest === "string") damage.push({ kind: "manifest", digest, why: manifest });
    else damage.push(...(await checkParts(db, digest, manifest)));
  }
  return { damage, digests: rows.map(({ digest }) => digest) };
}

/** The manifest, or what is wrong with it. */
function readManifest(digest: Digest, bytes: Buffer, mediaType: string): Manifest | string {
  const actual = digestOf(bytes, algorithmOf(digest));
  try {
    return actual === digest ? parseManifest(bytes, mediaType) : `its content has the digest ${actual}`;
  } catch (error) {
    return messageOf(error);
  }
}

async function checkParts(db: Db, digest: Digest, manifest: Manifest): Promise<StoreDamage[]> {
  const parts = db.selectFrom("image_parts").select("part").where("image", "=", digest);
  const recorded = new Set((await parts.execute()).map(({ part }) => part));
  const unrecorded = [...blobsOf(manifest), ...manifest.children].find((part) => !recorded.has(part.digest));
  if (unrecorded) {
    const why = `the tables do not know that it needs ${unrecorded.digest}, so a prune could take that away`;
    return [{ kind: "manifest", digest, why }];
  }

  const linked = await db
    .selectFrom(manifest.config ? "repository_blobs" : "repository_images")
    .select(["repository_id", "digest"])
    .where("digest", "in", parts)
    .where(
      "repository_id",
      "in",
      db.selectFrom("repository_images").select("repository_id").where("digest", "=", digest),
    )
    .execute();
  const partsIn = groupBy(linked, ({ repository_id }) => repository_id);
  const needed = [...neededBlobsOf(manifest), ...manifest.children];
  return (await repositoriesNeedingAllParts(db, digest)).flatMap(({ repository_id: repositoryId, stream }) => {
    // A kept copy of an index has only the platforms of the nodes.
    if (!manifest.config && isCopyRepository({ stream })) return [];
    const present = new Set(partsIn.get(repositoryId)?.map((part) => part.digest));
    const absent = needed.filter((part) => !present.has(part.digest)).map((part) => part.digest);
    const why = `its repository does not have ${absent.join(", ")}`;
    return absent.length > 0 ? [{ kind: "manifest", digest, why, repositoryId }] : [];
  });
}

/** The repositories that must have every part of an image. An import may leave its blobs at the origin. */
function repositoriesNeedingAllParts(db: Db, digest: Digest) {
  return db
    .selectFrom("repository_images")
    .innerJoin("repositories", "repositories.id", "repository_id")
    .select(["repository_id", "stream"])
    .where("digest", "=", digest)
    .where(
      "repository_id",
      "not in",
      db.selectFrom("remote_images").select("repository_id").where("digest", "=", digest),
    )
    .execute();
}
