// A config's record of the images that its last successful build read. Only the build can know them, since they may
// be named in its source. The record is in the config's status, where it holds them and outlives the Build.

import type { Context } from "../api/context.ts";
import { type ImageReference, tryParseReference } from "../images/reference.ts";
import type { LocalReference, RegistryNames } from "../images/registry-names.ts";
import { repositoryOfStream } from "../images/repositories.ts";
import { readHistory } from "../images/tags.ts";
import { keyOf } from "../kube/objects.ts";
import type { Tx } from "../store/store.ts";
import type { Db } from "../store/tables.ts";
import { linesAfter } from "./log/stored.ts";
import { numberOf } from "./names.ts";
import { phaseOf } from "./phases.ts";
import type { Build } from "./schema.ts";
import { inputsOf, lastVersionOf } from "./spec.ts";
import { buildsOf, configKeyOf, configTable, putConfig } from "./tables.ts";

/** How the log announces a pull: Berth's own line, and Buildah's for the images that only it came upon. */
const PULL_LINES = ["Pulling image ", "Trying to pull "];

/** Runs in the transaction that completes the build. One that ends after a later build has changes nothing. */
export async function recordSuccess(tx: Tx, build: Build, names: RegistryNames): Promise<void> {
  const key = configKeyOf(build);
  const config = key && (await configTable.get(tx.db, key));
  const number = numberOf(build);
  if (!config || number < (config.status?.lastSuccessfulBuild?.number ?? 0)) return;

  const inSpec = inputsOf(build.spec).flatMap(({ from }) => names.findIn(from.name ?? ""));
  const read = build.status?.inputImages ?? (await pulledInLog(tx.db, build, names));
  const pinned = inSpec.flatMap((local) => (local.digest ? names.pullSpec(local, local.digest) : []));
  const lastSuccessfulBuild = { number, images: [...new Set([...pinned, ...read])].sort() };
  await putConfig(tx, { ...config, status: { ...config.status, lastSuccessfulBuild } }, names);
}

/** Gives a record to each config that has a complete build and none, as those of a store of format 5 may. */
export async function recordEarlierSuccesses({ store, names }: Context): Promise<void> {
  for (const config of await configTable.list(store.db)) {
    if (config.status?.lastSuccessfulBuild || lastVersionOf(config) === 0) continue;
    const last = (await buildsOf(store.db, keyOf(config))).findLast((build) => phaseOf(build) === "Complete");
    if (last) await store.write((tx) => recordSuccess(tx, last, names));
  }
}

/** For a build that reported no images. A tag counts as the image that it had at the time of the line. */
async function pulledInLog(db: Db, build: Build, names: RegistryNames): Promise<string[]> {
  const images: string[] = [];
  for (const prefix of PULL_LINES) {
    for (const { time, text } of await linesAfter(db, build, prefix)) {
      const reference = tryParseReference(text.replace(/ ?\.\.\.$/, ""));
      const local = reference && inOwnRegistry(reference, names);
      const digest = local && (local.digest ?? (await digestAt(db, local, Date.parse(time))));
      if (local && digest) images.push(names.pullSpec(local, digest));
    }
  }
  return images;
}

function inOwnRegistry(reference: ImageReference, names: RegistryNames): LocalReference | undefined {
  if (reference.registry) return names.localize(reference);
  const repository = names.resolveShort(reference.path);
  return repository && { ...repository, tag: reference.tag ?? "latest", digest: reference.digest };
}

async function digestAt(db: Db, local: LocalReference, time: number) {
  const repository = await repositoryOfStream(db, local);
  const history = repository ? await readHistory(db, repository, local.tag) : [];
  return history.find(({ createdAt }) => createdAt <= time)?.digest;
}
