import { posix } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { pack } from "tar-stream";
import { type Digest, digestOf } from "#core/images/digest";
import { MediaType, parseManifest } from "#core/images/manifest";
import { readAll } from "#core/support/streams";
import { ARCHITECTURE, type OciImage } from "./image.ts";

/** A file's content, a symbolic link, or an empty folder that anyone, or one user and the root group, may write to. */
export type ImageFile =
  { content: string | Uint8Array; executable?: boolean } | { linkTo: string } | { scratch: true } | { owner: number };

/** All that an assembled image is made from. Equal recipes give equal digests. */
export interface ImageRecipe {
  /** Each layer maps absolute paths to what is there. The folders above them are implied. */
  layers: Record<string, ImageFile>[];
  /** The `config` of the OCI image configuration. */
  config: {
    Entrypoint?: string[];
    Cmd?: string[];
    Env?: string[];
    User?: string;
    WorkingDir?: string;
    ExposedPorts?: Record<string, object>;
    Labels?: Record<string, string>;
  };
}

interface Layer {
  digest: Digest;
  size: number;
  /** The digest of its uncompressed form. */
  diffId: Digest;
  open(): Readable;
}

/** Raise this whenever a recipe comes to give other bytes, so that no image is taken from an older cache. */
export const ASSEMBLY_FORMAT = 2;

const EPOCH = new Date(0);

/** Makes an image in memory. Nothing in it depends on the time or the user, so a recipe always gives one digest. */
export async function assembleImage({ layers, config }: ImageRecipe): Promise<OciImage> {
  const packed = layers.map(async (files): Promise<Layer> => {
    const tar = await archive(files);
    const content = await promisify(gzip)(tar);
    const open = () => Readable.from([content]);
    return { diffId: digestOf(tar), digest: digestOf(content), size: content.length, open };
  });
  return imageOf(await Promise.all(packed), config);
}

/** Joins the layers of assembled images into one image, without reading their content. */
export async function stackImages(parts: OciImage[], config: ImageRecipe["config"]): Promise<OciImage> {
  const layersOf = async (part: OciImage): Promise<Layer[]> => {
    const { config, layers } = parseManifest(part.manifest);
    const { rootfs } = JSON.parse(config ? await text(part.openBlob(config)) : "{}");
    return layers.map((blob, index) => ({ ...blob, diffId: rootfs.diff_ids[index], open: () => part.openBlob(blob) }));
  };
  return imageOf((await Promise.all(parts.map(layersOf))).flat(), config);
}

function imageOf(layers: Layer[], config: ImageRecipe["config"]): OciImage {
  const rootfs = { type: "layers", diff_ids: layers.map(({ diffId }) => diffId) };
  // Buildah reuses no cached step on top of a base that has no history.
  const history = layers.map(() => ({ created: EPOCH, created_by: "berth" }));
  const details = jsonBytes({ created: EPOCH, architecture: ARCHITECTURE, os: "linux", config, rootfs, history });
  const manifest = jsonBytes({
    schemaVersion: 2,
    mediaType: MediaType.ociManifest,
    config: { mediaType: MediaType.ociConfig, digest: digestOf(details), size: details.length },
    layers: layers.map(({ digest, size }) => ({ mediaType: MediaType.ociLayerGzip, digest, size })),
  });
  return {
    digest: digestOf(manifest),
    manifest,
    openBlob: ({ digest }) => layers.find((layer) => layer.digest === digest)?.open() ?? Readable.from([details]),
  };
}

async function archive(files: Record<string, ImageFile>): Promise<Buffer> {
  const tar = pack();
  for (const path of [...new Set(Object.keys(files).flatMap(withParents))].sort()) {
    const file = files[path];
    const header = { name: path.slice(1), mtime: EPOCH, uid: 0, gid: 0 };
    if (!file || "scratch" in file) tar.entry({ ...header, type: "directory", mode: file ? 0o1777 : 0o755 });
    else if ("owner" in file) tar.entry({ ...header, type: "directory", mode: 0o775, uid: file.owner });
    else if ("linkTo" in file) tar.entry({ ...header, type: "symlink", linkname: file.linkTo, mode: 0o777 });
    else tar.entry({ ...header, mode: file.executable ? 0o755 : 0o644 }, file.content);
  }
  tar.finalize();
  return readAll(tar as AsyncIterable<Buffer>);
}

function withParents(path: string): string[] {
  if (!posix.isAbsolute(path)) throw new Error(`a path in an image must be absolute, unlike ${path}`);
  return path === "/" ? [] : [...withParents(posix.dirname(path)), path];
}

function jsonBytes(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value));
}
