import { z } from "zod";
import type { BlobStore } from "#core/store/blob-store";
import { unlessThrows } from "#core/support/errors";
import { lenient } from "#core/support/lenient";
import { MAX_MANIFEST_BYTES, type Manifest, MediaType } from "./manifest.ts";

const text = lenient(z.string());
const list = lenient(z.array(z.string()));
const set = lenient(z.record(z.string(), z.object({})));

const imageConfig = z.object({
  created: text,
  author: text,
  comment: text,
  docker_version: text,
  architecture: text,
  os: text,
  variant: text,
  config: lenient(
    z.object({
      User: text,
      Env: list,
      Cmd: list,
      Entrypoint: list,
      WorkingDir: text,
      ExposedPorts: set,
      Volumes: set,
      Labels: lenient(z.record(z.string(), z.string())),
    }),
  ),
});

/** What people want to know of an image's config blob. */
export type ImageDetails = z.infer<typeof imageConfig>;

/** A config that cannot be understood gives no details, and no error: a registry stores it all the same. */
export function parseDetails(config: Buffer): ImageDetails | undefined {
  return unlessThrows(() => imageConfig.parse(JSON.parse(config.toString())));
}

/** Whether the manifest has a config that describes a runnable image, and is small enough to read. */
export function hasDetails({ config }: Manifest): boolean {
  const runnable: unknown[] = [MediaType.ociConfig, MediaType.dockerConfig];
  return config !== undefined && runnable.includes(config.mediaType) && config.size <= MAX_MANIFEST_BYTES;
}

/** The caller must have checked that the config blob has the size that the manifest gives it. */
export async function readDetails(bytes: BlobStore, manifest: Manifest): Promise<ImageDetails | undefined> {
  const reader = manifest.config && hasDetails(manifest) ? await bytes.open(manifest.config.digest) : undefined;
  return reader && parseDetails(await reader.readAll());
}
