import { randomUUID } from "node:crypto";
import { Failure } from "#core/support/errors";
import { readSetting, writeSetting } from "./settings.ts";
import type { StoreAccess } from "./store.ts";

// A store deletes the blobs that it does not know, and relies on those that it does. So it is paired with one folder
// or bucket prefix, which no other store may use. Each records the other's id, so a folder may move or be copied.

export const MARKER = "berth-blobs.json";

/** A folder or a bucket prefix, with access to the marker file that names its store. */
export interface BlobLocation {
  name: string;
  /** The id for a new marker. Replicas must agree on it, since any of their writes may be the last. */
  newId: string;
  readMarker(): Promise<string | undefined>;
  writeMarker(text: string): Promise<void>;
  /** Absent for a folder, which may have its blobs from a release that wrote no marker. */
  hasBlobs?(): Promise<boolean>;
}

interface Marker {
  store: string;
  id: string;
}

/** Pairs a new store with an empty location, or checks that the two belong together. Replicas may do so at once. */
export async function pair(store: StoreAccess, location: BlobLocation): Promise<void> {
  const storeId = await ensureSetting(store, "id", randomUUID());
  const paired = await readSetting(store.db, "blobs");
  const marker = (await readMarker(location)) ?? (await mark(store, storeId, paired, location));
  if (marker.store !== storeId) {
    throw new Failure(
      `${location.name} has the blobs of another store. Give each store a folder or a prefix of its own.`,
    );
  }
  const partner = paired ?? (await ensureSetting(store, "blobs", `${marker.id} ${location.name}`));
  if (!partner.startsWith(`${marker.id} `)) throw wrongLocation(location, partner);
}

async function mark(
  store: StoreAccess,
  storeId: string,
  paired: string | undefined,
  location: BlobLocation,
): Promise<Marker> {
  if (paired) throw wrongLocation(location, paired);
  if (location.hasBlobs) {
    if (await store.db.selectFrom("blobs").select("digest").limit(1).executeTakeFirst()) throw wrongLocation(location);
    if (await location.hasBlobs()) throw new Failure(`${location.name} is not empty, and its ${MARKER} is missing`);
  }
  await location.writeMarker(JSON.stringify({ store: storeId, id: location.newId } satisfies Marker));
  const marker = await readMarker(location);
  if (!marker) throw new Failure(`${location.name} does not show what was just written to it`);
  return marker;
}

async function readMarker(location: BlobLocation): Promise<Marker | undefined> {
  const text = await location.readMarker();
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    throw new Failure(`the ${MARKER} of ${location.name} is damaged`);
  }
}

/** Returns a setting's value, storing `value` first if it has none. */
async function ensureSetting(store: StoreAccess, key: "id" | "blobs", value: string): Promise<string> {
  return (
    (await readSetting(store.db, key)) ??
    store.write(async ({ db }) => {
      const stored = (await readSetting(db, key)) ?? value;
      await writeSetting(db, key, stored);
      return stored;
    })
  );
}

/** `partner` is the setting "blobs": an id, a space and a name. */
function wrongLocation({ name }: BlobLocation, partner?: string): Failure {
  const first = partner?.slice(partner.indexOf(" ") + 1) ?? "the data directory";
  return new Failure(
    `the blobs of this store are not in ${name}; they were first kept in ${first}. ` +
      "Check blobs.s3 in the configuration. To move them, use `berth backup`.",
  );
}
