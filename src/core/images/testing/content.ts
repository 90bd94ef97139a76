import { type Digest, digestOf } from "../digest.ts";
import { MediaType } from "../manifest.ts";

/** A manifest with all that it names. */
export interface ImageFixture {
  digest: Digest;
  bytes: Buffer;
  mediaType: string;
  blobs: Buffer[];
  children: ImageFixture[];
  subject?: ImageFixture;
}

interface Options {
  subject?: ImageFixture;
  /** Of the config and of every layer. */
  blobType?: string;
}

/** An image with these texts as its layers, and a config that no other has. */
export function image(layers: string[], { subject, blobType }: Options = {}): ImageFixture {
  const config = Buffer.from(JSON.stringify({ architecture: "amd64", os: "linux", author: layers.join() }));
  const blobs = layers.map((text) => Buffer.from(text));
  const fields = {
    config: describe(blobType ?? MediaType.ociConfig, config),
    layers: blobs.map((blob) => describe(blobType ?? MediaType.ociLayer, blob)),
  };
  return manifest(MediaType.ociManifest, fields, { blobs: [config, ...blobs], children: [], subject });
}

export function index(children: ImageFixture[], { subject }: Options = {}): ImageFixture {
  const manifests = children.map(({ mediaType, bytes }) => describe(mediaType, bytes));
  return manifest(MediaType.ociIndex, { manifests }, { blobs: [], children, subject });
}

/** The tag under which cosign stores the signature of an image. */
export function signatureTag({ digest }: ImageFixture): string {
  return `${digest.replace(":", "-")}.sig`;
}

function manifest(
  mediaType: string,
  fields: object,
  parts: Pick<ImageFixture, "blobs" | "children" | "subject">,
): ImageFixture {
  const subject = parts.subject && describe(parts.subject.mediaType, parts.subject.bytes);
  const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType, ...fields, subject }));
  return { digest: digestOf(bytes), bytes, mediaType, ...parts };
}

function describe(mediaType: string, bytes: Buffer) {
  return { mediaType, digest: digestOf(bytes), size: bytes.length };
}
