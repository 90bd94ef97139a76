import { randomUUID } from "node:crypto";
import { Failure } from "#core/support/errors";
import { readSetting, writeSetting } from "./settings.ts";
import type { StoreAccess } from "./store.ts";

// A store removes the blobs that it does not know, and promises those that it does. So it works with one folder or
// prefix for good, and that with no other store. Each holds the other's id; a folder may move, and a bucket be copied.

export const MARKER = "berth-blobs.json";

export interface BlobPlace {
  name: string;
  /** The id for a new marker. Replicas that share the place must agree on it, since any of their writes may be the last. */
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

/** Pairs a new store with an empty place, or checks that the two belong together. Replicas may do so at once. */
export async function pair(store: StoreAccess, place: BlobPlace): Promise<void> {
  const storeId = await settle(store, "id", randomUUID());
  const paired = await readSetting(store.db, "blobs");
  const marker = (await readMarker(place)) ?? (await mark(store, storeId, paired, place));
  if (marker.store !== storeId) {
    throw new Failure(`${place.name} has the blobs of another store. Give each store a folder or a prefix of its own.`);
  }
  const partner = paired ?? (await settle(store, "blobs", `${marker.id} ${place.name}`));
  if (!partner.startsWith(`${marker.id} `)) throw wrongPlace(place, partner);
}

async function mark(
  store: StoreAccess,
  storeId: string,
  paired: string | undefined,
  place: BlobPlace,
): Promise<Marker> {
  if (paired) throw wrongPlace(place, paired);
  if (place.hasBlobs) {
    if (await store.db.selectFrom("blobs").select("digest").limit(1).executeTakeFirst()) throw wrongPlace(place);
    if (await place.hasBlobs()) throw new Failure(`${place.name} is not empty, and its ${MARKER} is missing`);
  }
  await place.writeMarker(JSON.stringify({ store: storeId, id: place.newId } satisfies Marker));
  const marker = await readMarker(place);
  if (!marker) throw new Failure(`${place.name} does not show what was just written to it`);
  return marker;
}

async function readMarker(place: BlobPlace): Promise<Marker | undefined> {
  const text = await place.readMarker();
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    throw new Failure(`the ${MARKER} of ${place.name} is damaged`);
  }
}

/** The value that the setting has, or else this one. */
async function settle(store: StoreAccess, key: "id" | "blobs", value: string): Promise<string> {
  return (
    (await readSetting(store.db, key)) ??
    store.write(async ({ db }) => {
      const settled = (await readSetting(db, key)) ?? value;
      await writeSetting(db, key, settled);
      return settled;
    })
  );
}

/** `partner` is the setting "blobs": an id, a space and a name. */
function wrongPlace({ name }: BlobPlace, partner?: string): Failure {
  const first = partner?.slice(partner.indexOf(" ") + 1) ?? "the data directory";
  return new Failure(
    `the blobs of this store are not in ${name}; they were first kept in ${first}. ` +
      "Check blobs.s3 in the configuration. To move them, use `berth backup`.",
  );
}
