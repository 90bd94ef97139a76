import { type Digest, shortDigest } from "#core/images/digest";
import { replaceHolds, type WantedHold } from "#core/images/holds";
import { findImage } from "#core/images/images";
import { formatPulled } from "#core/images/registry-names";
import { repositoryOfStream } from "#core/images/repositories";
import { lastDigestOf } from "#core/images/tags";
import { keyOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Db } from "#core/store/tables";
import { sameJson } from "#core/support/json";
import { invalid } from "#runtime/api/errors";
import { type Resource, systemCall } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import type { Context } from "#runtime/controller/context";
import { holderOf } from "#services/holds/holder-of";
import { type ImageHold, ImageHolds, imageHoldSchema } from "./schemas.ts";

export type ImageHoldObjects = StoredObjects<ImageHold>;

/** The holds that people declare. Like a running pod, one on a tag keeps both the tag and the image that it had. */
export function imageHoldObjects(context: Context): ImageHoldObjects {
  const { store } = context;
  return new StoredObjects(ImageHolds, context, {
    async prepare(sent, previous) {
      const { spec } = sent;
      if (sameJson(spec, previous?.spec)) return sent;
      if (!spec.tag && !spec.digest) throw refusal(sent, "spec", "a tag or a digest is required");
      if (hasEnded(sent, store.now())) throw refusal(sent, "spec.until", `${spec.until} is in the past`);
      return { ...sent, spec: { ...spec, digest: await store.read((db) => requireImage(db, sent)) } };
    },
    async onWrite(tx, stored, previous) {
      if (sameJson(stored.spec, previous?.spec)) return;
      // Checked again in the transaction, since the trash may have been emptied meanwhile.
      await requireImage(tx.db, stored);
      await replaceHolds(tx, holderOf(ImageHolds, stored), holdsOf(stored));
    },
    onRemove: (tx, last) => replaceHolds(tx, holderOf(ImageHolds, last), []),
  });
}

export function imageHoldResource(storage: ImageHoldObjects): Resource<ImageHold> {
  return {
    type: ImageHolds,
    schema: imageHoldSchema,
    storage,
    columns: [
      {
        name: "Image",
        cell: ({ spec }) => `${spec.stream}${spec.tag ? `:${spec.tag}` : ""}@${shortDigest(spec.digest ?? "")}`,
      },
      { name: "Until", cell: ({ spec }) => spec.until ?? "" },
      { name: "Reason", cell: ({ spec }) => spec.reason },
    ],
  };
}

/** Deletes the holds that have ended. They stopped counting at the moment that they ended. */
export async function removeEndedHolds(context: Context): Promise<void> {
  const { store } = context;
  const holds = imageHoldObjects(context);
  for (const hold of await holds.table.list(store.db)) {
    if (!hasEnded(hold, store.now())) continue;
    const preconditions = { resourceVersion: hold.metadata?.resourceVersion };
    await holds.delete(systemCall(keyOf(hold)), { preconditions }).catch(ignore("NotFound", "Conflict"));
  }
}

function hasEnded({ spec }: ImageHold, now: number): boolean {
  return spec.until !== undefined && Date.parse(spec.until) <= now;
}

async function requireImage(db: Db, hold: ImageHold): Promise<Digest> {
  const reference = { ...hold.spec, project: hold.metadata?.namespace ?? "" };
  const repository = await repositoryOfStream(db, reference);
  const digest = reference.digest ?? (repository && (await lastDigestOf(db, repository, reference.tag ?? ""))?.digest);
  const image = repository && digest && (await findImage(db, repository, digest));
  if (image && image.state !== "deleted") return image.digest;
  const problem = image ? "was deleted; bring it back with berth restore" : "is not in the registry";
  throw refusal(hold, "spec", `${formatPulled(reference)} ${problem}`);
}

function refusal(hold: ImageHold, field: string, message: string): Error {
  return invalid(ImageHolds, keyOf(hold).name, [{ field, message }]);
}

function holdsOf({ metadata, spec: { stream, tag, digest, reason, until } }: ImageHold): WantedHold[] {
  const repository = { project: metadata?.namespace ?? "", stream };
  return [{ digest }, ...(tag ? [{ tag }] : [])].map((version) => ({
    reference: { ...repository, ...version },
    reason: until ? `${reason} (until ${until})` : reason,
    until: until ? Date.parse(until) : undefined,
  }));
}
