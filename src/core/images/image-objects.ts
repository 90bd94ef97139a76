import { randomUUID } from "node:crypto";
import { ObjectTable, type StoredObject } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import { timestamp } from "#core/support/duration";
import { LIKE_A_COPY } from "./copies.ts";
import { type Digest, digestsOf } from "./digest.ts";

/** The metadata of each Image in the API. The rest of an Image is worked out from its manifest when it is read. */
export const imageTable = new ObjectTable<StoredObject>("images.image.openshift.io");

/** Gives an Image to those of these live images that have none. It exists until no repository has the digest live. */
export async function ensureImageObjects(tx: Tx, digests: Digest[]): Promise<void> {
  const images = tx.db.selectFrom("objects").select("name");
  const rows = images
    .where((e) => e.and({ resource: imageTable.resource, namespace: "" }))
    .where("name", "in", digests);
  const existing = new Set((await rows.execute()).map(({ name }) => name));
  for (const digest of digests) if (!existing.has(digest)) await putImageObject(tx, digest);
}

/** Removes the Images of the digests that are no longer live in any repository but those of kept copies. */
export async function removeImageObjects(tx: Tx, digests: Digest[]): Promise<void> {
  const links = tx.db
    .selectFrom("repository_images")
    .innerJoin("repositories", "repositories.id", "repository_id")
    .select("digest")
    .where("state", "=", "live")
    .where("stream", "not like", LIKE_A_COPY);
  const live = new Set(digestsOf(await links.where("digest", "in", digests).execute()));
  const gone = digests.filter((digest) => !live.has(digest));
  if (gone.length > 0) await imageTable.removeAll(tx, gone);
}

async function putImageObject(tx: Tx, digest: Digest): Promise<void> {
  const object = {
    apiVersion: "image.openshift.io/v1",
    kind: "Image",
    metadata: {
      name: digest,
      uid: randomUUID(),
      creationTimestamp: timestamp(tx.now),
      annotations: {
        "image.openshift.io/dockerLayersOrder": "ascending",
        "image.openshift.io/manifestBlobStored": "true",
        "openshift.io/image.managed": "true",
      },
    },
  };
  await imageTable.put(tx, object);
}
