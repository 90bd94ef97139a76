import type { Digest } from "#core/images/digest";
import type { ImageDetails } from "#core/images/image-details";
import { type Descriptor, type Manifest, neededBlobsOf } from "#core/images/manifest";
import { uniqueBy } from "#core/support/collections";
import type { PullFault } from "./image-fault.ts";

/** Read-only access to one repository of any registry. What is absent is a result, not an error. */
export interface ImageSource {
  manifest(digest: Digest): Promise<Manifest | undefined>;
  blobState(blob: Descriptor): Promise<"present" | "missing" | "damaged">;
  details(digest: Digest, manifest: Manifest): Promise<ImageDetails | undefined>;
}

/** A fault in an image's manifests or blobs. */
export interface ContentFault extends PullFault {
  /** The blobs that are missing or damaged, if any. */
  blobs?: Digest[];
}

const MAX_INDEX_DEPTH = 4;
const MAX_BLOBS = 1000;

/** Follows an image as a node of each platform would. With no platform, any one will do, and the first is taken. */
export async function inspect(
  source: ImageSource,
  digest: Digest,
  manifest: Manifest,
  platforms: string[],
): Promise<ContentFault | undefined> {
  const blobs: Descriptor[] = [];
  for (const platform of platforms.length > 0 ? platforms : [undefined]) {
    const found = await imageFor(source, { digest, manifest }, platform);
    if ("cause" in found) return found;
    blobs.push(...neededBlobsOf(found));
  }
  const distinct = uniqueBy(blobs, (blob) => blob.digest);
  if (distinct.length > MAX_BLOBS) return { cause: "unsupported-manifest", summary: `it has over ${MAX_BLOBS} layers` };

  const lost = { missing: [] as Digest[], damaged: [] as Digest[] };
  for (const blob of distinct) {
    const state = await source.blobState(blob);
    if (state !== "present") lost[state].push(blob.digest);
  }
  const all = [...lost.missing, ...lost.damaged];
  if (all.length === 0) return undefined;
  return lost.missing.length > 0
    ? { cause: "blob-not-found", summary: `the registry lacks ${all.join(", ")}`, blobs: all }
    : { cause: "corrupt-content", summary: `the registry has the wrong size for ${all.join(", ")}`, blobs: all };
}

async function imageFor(
  source: ImageSource,
  root: { digest: Digest; manifest: Manifest },
  platform: string | undefined,
): Promise<Manifest | PullFault> {
  const mismatch = (built: string[]): PullFault => ({
    cause: "platform-mismatch",
    summary: `it is built for ${[...new Set(built)].join(", ") || "nothing"}, not for ${platform ?? "any node"}`,
  });
  let { digest, manifest } = root;
  for (let depth = 0; !manifest.config; depth++) {
    if (depth === MAX_INDEX_DEPTH)
      return { cause: "unsupported-manifest", summary: `its indexes nest over ${depth} deep` };
    const { children } = manifest;
    const child =
      children.find((one) => !platform || nameOf(one.platform) === platform) ?? children.find((one) => !one.platform);
    if (!child) return mismatch(children.flatMap((one) => nameOf(one.platform) ?? []));
    const next = await source.manifest(child.digest);
    if (!next)
      return { cause: "digest-not-found", summary: `the registry lacks ${child.digest}, which its index names` };
    [digest, manifest] = [child.digest, next];
  }
  const built = platform && nameOf(await source.details(digest, manifest));
  return built && built !== platform ? mismatch([built]) : manifest;
}

function nameOf(platform: { os?: string; architecture?: string } | null | undefined): string | undefined {
  return platform?.os && platform.architecture ? `${platform.os}/${platform.architecture}` : undefined;
}
