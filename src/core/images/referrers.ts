import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { Db } from "#core/store/tables";
import type { Digest } from "./digest.ts";
import { linkedImages } from "./images.ts";
import { type Descriptor, parseManifest } from "./manifest.ts";
import type { Repository } from "./repositories.ts";

/** One entry of the referrers API's index. */
export interface Referrer extends Descriptor {
  artifactType: string | undefined;
}

/** Kept small, since each row may be a large manifest. */
const READ_AT_ONCE = 16;

/** The descriptors of the live images that have this subject, in order of digest, from behind `after`. */
export async function* liveReferrers(
  db: Db,
  { id }: Repository,
  subject: Digest,
  after: string,
): AsyncGenerator<Referrer> {
  const query = linkedImages(db, id).where("images.subject", "=", subject).where("link.state", "=", "live");
  for (let last = after as Digest; ; await yieldToOthers()) {
    const rows = await query.where("images.digest", ">", last).orderBy("images.digest").limit(READ_AT_ONCE).execute();
    for (const { digest, mediaType, bytes } of rows) {
      const { artifactType, config, annotations } = parseManifest(bytes, mediaType);
      yield { mediaType, digest, size: bytes.length, artifactType: artifactType || config?.mediaType, annotations };
      last = digest;
    }
    if (rows.length < READ_AT_ONCE) return;
  }
}
