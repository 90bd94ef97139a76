import { posix } from "node:path";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { pack } from "tar-stream";
import { digestOf } from "../images/digest.ts";
import { MediaType } from "../images/manifest.ts";
import { ARCHITECTURE, type Image } from "./image.ts";

/** A file's content, a symbolic link, or an empty folder that anyone may write to. */
export type ImageFile = { content: string | Uint8Array; executable?: boolean } | { linkTo: string } | { scratch: true };

export interface Recipe {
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

const EPOCH = new Date(0);

/** Makes an image in memory. Nothing in it depends on the time or the user, so a recipe always gives one digest. */
export async function assembleImage({ layers, config }: Recipe): Promise<Image> {
  const blobs = new Map<string, Buffer>();
  const describe = (mediaType: string, content: Buffer) => {
    const digest = digestOf(content);
    blobs.set(digest, content);
    return { mediaType, digest, size: content.length };
  };
  const archives = await Promise.all(layers.map(archive));
  const compressed = await Promise.all(archives.map((tar) => promisify(gzip)(tar)));
  const manifest = toJson({
    schemaVersion: 2,
    mediaType: MediaType.ociManifest,
    config: describe(
      MediaType.ociConfig,
      toJson({
        created: EPOCH,
        architecture: ARCHITECTURE,
        os: "linux",
        config,
        rootfs: { type: "layers", diff_ids: archives.map((tar) => digestOf(tar)) },
      }),
    ),
    layers: compressed.map((layer) => describe(MediaType.ociLayerGzip, layer)),
  });
  return { digest: digestOf(manifest), manifest, openBlob: ({ digest }) => Readable.from([blobs.get(digest)]) };
}

async function archive(files: Record<string, ImageFile>): Promise<Buffer> {
  const tar = pack();
  for (const path of [...new Set(Object.keys(files).flatMap(withParents))].sort()) {
    const file = files[path];
    const header = { name: path.slice(1), mtime: EPOCH, uid: 0, gid: 0 };
    if (!file || "scratch" in file) tar.entry({ ...header, type: "directory", mode: file ? 0o1777 : 0o755 });
    else if ("linkTo" in file) tar.entry({ ...header, type: "symlink", linkname: file.linkTo, mode: 0o777 });
    else tar.entry({ ...header, mode: file.executable ? 0o755 : 0o644 }, file.content);
  }
  tar.finalize();
  const chunks: Buffer[] = [];
  for await (const chunk of tar) chunks.push(chunk as Buffer);
  return Buffer.concat(chunks);
}

function withParents(path: string): string[] {
  if (!posix.isAbsolute(path)) throw new Error(`a path in an image must be absolute, unlike ${path}`);
  return path === "/" ? [] : [...withParents(posix.dirname(path)), path];
}

function toJson(value: unknown): Buffer {
  return Buffer.from(JSON.stringify(value));
}
