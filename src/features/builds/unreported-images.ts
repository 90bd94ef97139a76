// Which images of Berth's registry a build read, if it did not report them, as none did before format 6.

import { z } from "zod";
import { hasDetails } from "#core/images/image-details";
import { parseManifest } from "#core/images/manifest";
import { findPullable } from "#core/images/pull";
import { type ImageReference, tryParseReference } from "#core/images/reference";
import type { LocalReference, RegistryNames } from "#core/images/registry-names";
import { repositoryOfStream } from "#core/images/repositories";
import { readHistory } from "#core/images/tags";
import type { BlobStore } from "#core/store/blob-store";
import type { Db } from "#core/store/tables";
import type { Context } from "#runtime/controller/context";
import { linesAfter } from "./log/stored.ts";
import { localize } from "./references.ts";
import type { Build, BuildConfig } from "./schema.ts";

/** How the log announces a pull: Berth's own line, and Buildah's for the images that only it came upon. */
const PULL_LINES = ["Pulling image ", "Trying to pull "];

const imageHistory = z.object({ history: z.array(z.object({ created: z.string(), comment: z.string() }).partial()) });

export async function pulledInLog(db: Db, build: Build, names: RegistryNames): Promise<string[]> {
  const images: string[] = [];
  for (const prefix of PULL_LINES) {
    for (const { time, text } of await linesAfter(db, build, prefix)) {
      images.push(...(await imageAt(db, text.replace(/ ?\.\.\.$/, ""), time, names)));
    }
  }
  return images;
}

/** The base of the image that a config's output has now. Buildah names it in a comment of the image's history. */
export async function baseOfOutput(
  { store, names }: Context,
  bytes: Pick<BlobStore, "open">,
  { metadata, spec }: BuildConfig,
): Promise<string[]> {
  const output = spec.output?.to && localize(spec.output.to, metadata?.namespace, names);
  const repository = output && (await repositoryOfStream(store.db, output));
  const image = repository && (await findPullable(store.db, repository, output.tag ?? "", store.now()));
  const manifest = image && parseManifest(image.bytes);
  const reader = manifest?.config && hasDetails(manifest) ? await bytes.open(manifest.config.digest) : undefined;
  if (!reader) return [];
  const { history = [] } = imageHistory.safeParse(JSON.parse(String(await reader.readAll()))).data ?? {};
  const { comment = "", created = "" } = history.findLast((step) => step.comment?.startsWith("FROM ")) ?? {};
  return imageAt(store.db, comment.slice("FROM ".length), created, names);
}

/** A tag counts as the image that it had at that time. */
async function imageAt(db: Db, name: string, time: string, names: RegistryNames): Promise<string[]> {
  const reference = tryParseReference(name);
  const local = reference && inOwnRegistry(reference, names);
  if (!local) return [];
  const repository = local.digest ? undefined : await repositoryOfStream(db, local);
  const history = repository ? await readHistory(db, repository, local.tag) : [];
  const digest = local.digest ?? history.find(({ createdAt }) => createdAt <= Date.parse(time))?.digest;
  return digest ? [names.pullSpec(local, digest)] : [];
}

function inOwnRegistry(reference: ImageReference, names: RegistryNames): LocalReference | undefined {
  if (reference.registry) return names.localize(reference);
  const repository = names.resolveShort(reference.path);
  return repository && { ...repository, tag: reference.tag ?? "latest", digest: reference.digest };
}
