import { randomUUID } from "node:crypto";
import { ObjectTable, type StoredObject } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import { timestamp } from "#core/support/duration";
import type { Digest } from "./digest.ts";

/** The metadata of each Image in the API. The rest of an Image is worked out from its manifest when it is read. */
export const imageTable = new ObjectTable<StoredObject>("images.image.openshift.io");

/** An Image exists for as long as some repository has the digest outside its trash. */
export async function syncImageObject(tx: Tx, digest: Digest): Promise<void> {
  const link = await tx.db
    .selectFrom("repository_images")
    .select("digest")
    .where((e) => e.and({ digest, state: "live" }))
    .limit(1)
    .executeTakeFirst();
  if (!link) return imageTable.remove(tx, { name: digest });
  if (await imageTable.get(tx.db, { name: digest })) return;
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
