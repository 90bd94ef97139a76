import type { Secret } from "kubernetes-types/core/v1.js";
import { findBlob } from "#core/images/blobs";
import type { Digest } from "#core/images/digest";
import { findImage } from "#core/images/images";
import { describeImage } from "#core/images/lookup";
import { parseManifest } from "#core/images/manifest";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { formatRepository, type LocalReference } from "#core/images/registry-names";
import { findRepository, type Repository } from "#core/images/repositories";
import { lastDigestOf } from "#core/images/tags";
import type { BlobStore } from "#core/store/blob-store";
import type { Context } from "#runtime/controller/context";
import { secretsMayPull } from "#services/registry/pull-rights";
import type { PullThrough } from "#services/registry/pull-through";
import type { ImageFault } from "./image-fault.ts";
import { type ImageSource, inspect } from "./inspect.ts";

// The store is read directly: a pull would bring an image back from the trash, and a HEAD would renew a blob's lease.

/** Where the blobs of Berth's own images can be found: in the blob store, or at an import's origin. */
export interface OwnContent {
  bytes: BlobStore;
  /** Whether a pull would get a blob that an imported image has not copied yet. */
  isAtOrigin(repository: Repository, blob: Digest): Promise<boolean>;
}

/** An OwnContent that contacts the origins of imported images. */
export function ownContent(bytes: BlobStore, pullThrough: PullThrough, signal: AbortSignal): OwnContent {
  return { bytes, isAtOrigin: (repository, blob) => pullThrough.isAtOrigin(repository, blob, signal) };
}

/** Whether a pod with these pull secrets may pull the image. `host` is the pod's name for Berth's registry. */
export async function admits(
  { authority }: Context,
  secrets: Secret[],
  host: string,
  image: LocalReference,
): Promise<boolean> {
  // The nodes have their own credential for platform images.
  return image.project === PLATFORM_PROJECT || secretsMayPull(authority, secrets, host, image);
}

export async function checkOwnImage(
  context: Context,
  content: OwnContent,
  image: LocalReference,
  platforms: string[],
): Promise<ImageFault | undefined> {
  const { db } = context.store;
  const name = formatRepository(image);
  const projectUid = (await context.findNamespace(image.project))?.metadata?.uid;
  if (!projectUid) return { cause: "repository-not-found-or-denied", summary: `there is no project ${image.project}` };

  const repository = await findRepository(db, { ...image, projectUid });
  const tag = image.digest ? undefined : image.tag;
  const last = repository && tag ? await lastDigestOf(db, repository, tag) : undefined;
  const digest = image.digest ?? last?.digest;
  const found = repository && digest && (await findImage(db, repository, digest));
  if (!found || found.state === "deleted") {
    const summary = `${name} has no ${tag ? `tag ${tag}` : digest}${found ? "; it was deleted, and berth restore brings it back" : ""}`;
    return { cause: tag ? "tag-not-found" : "digest-not-found", summary, lost: { repository: name, tag, digest } };
  }

  const source = sourceOf(context, content, repository);
  const damage = await inspect(source, found.digest, parseManifest(found.bytes, found.mediaType), platforms);
  if (damage) {
    const { blobs, ...fault } = damage;
    const isLoss = blobs || fault.cause === "digest-not-found";
    return isLoss ? { ...fault, lost: { repository: name, digest, blobs } } : fault;
  }
  if (last?.deleted)
    return { cause: "tag-deleted", summary: "the tag was deleted, and lasts only while it is named", isWarning: true };
  if (found.state === "pruned")
    return { cause: "in-trash", summary: "it was pruned; its next pull brings it back", isWarning: true };
  return undefined;
}

function sourceOf({ store: { db } }: Context, { bytes, isAtOrigin }: OwnContent, repository: Repository): ImageSource {
  return {
    async manifest(digest) {
      const image = await findImage(db, repository, digest);
      return image && image.state !== "deleted" ? parseManifest(image.bytes, image.mediaType) : undefined;
    },
    async blobState({ digest, size }) {
      if (!(await findBlob(db, repository, digest)))
        return (await isAtOrigin(repository, digest)) ? "present" : "missing";
      const stored = await bytes.size(digest);
      if (stored === undefined) return "missing";
      return stored === size ? "present" : "damaged";
    },
    details: async (digest) => (await describeImage(db, digest))?.details,
  };
}
