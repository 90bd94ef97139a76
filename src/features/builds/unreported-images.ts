// Which images of Berth's registry a build read, if it did not report them, as none did before format 6.

import { BUILD_CACHE_NAMESPACE } from "#core/images/build-cache";
import { type Digest, digestsOf } from "#core/images/digest";
import { parseManifest } from "#core/images/manifest";
import { findPullable } from "#core/images/pull";
import { type ImageReference, tryParseReference } from "#core/images/reference";
import type { LocalReference, RegistryNames } from "#core/images/registry-names";
import { repositoryOfStream } from "#core/images/repositories";
import { readHistory } from "#core/images/tags";
import type { Db } from "#core/store/tables";
import type { Context } from "#runtime/controller/context";
import { mayPull } from "./inputs.ts";
import { linesAfter } from "./log/stored.ts";
import { localize } from "./references.ts";
import type { Build, BuildConfig } from "./schema.ts";

/** How the log announces a pull: Berth's own line, and Buildah's for the images that only it came upon. */
const PULL_LINES = ["Pulling image ", "Trying to pull "];

export async function pulledInLog(db: Db, build: Build, names: RegistryNames): Promise<string[]> {
  const images: string[] = [];
  for (const prefix of PULL_LINES) {
    for (const { time, text } of await linesAfter(db, build, prefix)) {
      images.push(...(await imageAt(db, text.replace(/ ?\.\.\.$/, ""), time, names)));
    }
  }
  return images;
}

/** With no Build left: the images, among those that the config may pull, whose layers its output starts with. */
export async function basesOfOutput(context: Context, { metadata, spec }: BuildConfig): Promise<string[]> {
  const { store, names } = context;
  const { namespace = "" } = metadata ?? {};
  const output = spec.output?.to && localize(spec.output.to, namespace, names);
  const repository = output && (await repositoryOfStream(store.db, output));
  const image = repository && (await findPullable(store.db, repository, output.tag ?? "", store.now()));
  const layers = image ? digestsOf(parseManifest(image.bytes).layers) : [];
  if (!image || !layers[0]) return [];

  const bases: string[] = [];
  for (const one of await imagesWithPart(store.db, layers[0])) {
    const isBelow = digestsOf(parseManifest(one.manifest).layers).every((digest, at) => digest === layers[at]);
    const isOutput = one.digest === image.digest || one.id === image.repository.id;
    if (!isBelow || isOutput || !(await mayPull(context, { namespace, spec, hasBuilt: true }, one))) continue;
    // The Dockerfile may have named an index that has it.
    const indexes = (await imagesWithPart(store.db, one.digest)).filter(({ id }) => id === one.id);
    bases.push(...[one, ...indexes].map(({ digest }) => names.pullSpec(one, digest)));
  }
  return bases;
}

function imagesWithPart(db: Db, part: Digest) {
  return db
    .selectFrom("image_parts")
    .innerJoin("images", "images.digest", "image_parts.image")
    .innerJoin("repository_images as link", "link.digest", "images.digest")
    .innerJoin("repositories", "repositories.id", "link.repository_id")
    .select(["repositories.id", "project", "stream", "images.digest", "manifest"])
    .where("part", "=", part)
    .where("link.state", "!=", "deleted")
    .where("project", "!=", BUILD_CACHE_NAMESPACE)
    .execute();
}

/** A tag counts as the image that it had at that time. */
async function imageAt(db: Db, name: string, time: string, names: RegistryNames): Promise<string[]> {
  const reference = tryParseReference(name);
  const local = reference && inOwnRegistry(reference, names);
  if (!local) return [];
  const repository = local.digest ? undefined : await repositoryOfStream(db, local);
  const history = repository ? await readHistory(db, repository, [local.tag ?? "latest"]) : [];
  const digest = local.digest ?? history.find(({ createdAt }) => createdAt <= Date.parse(time))?.digest;
  return digest ? [names.pullSpec(local, digest)] : [];
}

function inOwnRegistry(reference: ImageReference, names: RegistryNames): LocalReference | undefined {
  if (reference.registry) return names.localize(reference);
  const repository = names.resolveShort(reference.path);
  return repository && { ...repository, tag: reference.tag ?? "latest", digest: reference.digest };
}
