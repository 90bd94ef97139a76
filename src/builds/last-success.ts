// A config's record of the images that its last successful build read. Only the build can know them, since they may
// be named in its source. The record is in the config's status, where it holds them and outlives the Build.

import type { Context } from "../api/context.ts";
import { type ImageReference, parseReference, tryParseReference } from "../images/reference.ts";
import type { LocalReference, RegistryNames } from "../images/registry-names.ts";
import { repositoryOfStream } from "../images/repositories.ts";
import { readHistory } from "../images/tags.ts";
import { keyOf } from "../kube/objects.ts";
import type { Tx } from "../store/store.ts";
import type { Db } from "../store/tables.ts";
import { holdForConfig } from "./holds.ts";
import { linesAfter } from "./log/stored.ts";
import { numberOf } from "./names.ts";
import { phaseOf } from "./phases.ts";
import type { Build } from "./schema.ts";
import { inputsOf, lastVersionOf } from "./spec.ts";
import { buildsOf, configKeyOf, configTable } from "./tables.ts";

export interface ShortNames {
  search: string[];
  aliases: Record<string, string>;
}

/** How the log announces a pull: Berth's own line, and Buildah's for the images that only it came upon. */
const PULL_LINES = ["Pulling image ", "Trying to pull "];

/** Runs in the transaction that completes the build. One that ends after a later build has changes nothing. */
export async function recordSuccess(tx: Tx, build: Build, names: RegistryNames, shortNames?: ShortNames) {
  const key = configKeyOf(build);
  const config = key && (await configTable.get(tx.db, key));
  const number = numberOf(build);
  if (!config || number < (config.status?.lastSuccessfulBuild?.number ?? 0)) return;

  const inSpec = inputsOf(build.spec).flatMap(({ from }) => names.findIn(from.name ?? ""));
  const read = build.status?.inputImages ?? (await pulledInLog(tx.db, build, names, shortNames));
  const pinned = inSpec.flatMap((local) => (local.digest ? names.pullSpec(local, local.digest) : []));
  const lastSuccessfulBuild = { number, images: [...new Set([...pinned, ...read])].sort() };
  const recorded = await configTable.put(tx, { ...config, status: { ...config.status, lastSuccessfulBuild } });
  await holdForConfig(tx, recorded, names);
}

/** Gives a record to each config that has a complete build and none, as those of a store of format 5 may. */
export async function recordEarlierSuccesses({ store, names }: Context, shortNames: ShortNames): Promise<void> {
  for (const config of await configTable.list(store.db)) {
    if (config.status?.lastSuccessfulBuild || lastVersionOf(config) === 0) continue;
    const last = (await buildsOf(store.db, keyOf(config))).findLast((build) => phaseOf(build) === "Complete");
    if (last) await store.write((tx) => recordSuccess(tx, last, names, shortNames));
  }
}

/** For a build that reported no images. A tag counts as the image that it had at the time of the line. */
async function pulledInLog(db: Db, build: Build, names: RegistryNames, shortNames?: ShortNames): Promise<string[]> {
  const images: string[] = [];
  for (const prefix of PULL_LINES) {
    for (const { time, text } of await linesAfter(db, build, prefix)) {
      const reference = tryParseReference(text.replace(/ ?\.\.\.$/, ""));
      for (const local of meaningsOf(reference, shortNames).flatMap((one) => names.localize(one) ?? [])) {
        const digest = local.digest ?? (await digestAt(db, local, Date.parse(time)));
        if (digest) images.push(names.pullSpec(local, digest));
      }
    }
  }
  return images;
}

function meaningsOf(reference: ImageReference | undefined, shortNames?: ShortNames): ImageReference[] {
  if (!reference || reference.registry) return reference ? [reference] : [];
  const { search = [], aliases = {} } = shortNames ?? {};
  const { path, tag, digest } = reference;
  if (Object.hasOwn(aliases, path)) return [{ ...parseReference(aliases[path] ?? ""), tag, digest }];
  return search.map((registry) => ({ ...reference, registry }));
}

async function digestAt(db: Db, local: LocalReference, time: number) {
  const repository = await repositoryOfStream(db, local);
  const history = repository ? await readHistory(db, repository, local.tag) : [];
  return history.find(({ createdAt }) => createdAt <= time)?.digest;
}
