// A config's record of the images that its last successful build read. Only the build can know them, since they may
// be named in its source. The record is in the config's status, where it holds them and outlives the Build.

import type { RegistryNames } from "#core/images/registry-names";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import type { Tx } from "#core/store/store";
import { messageOf } from "#core/support/errors";
import type { Context } from "#runtime/controller/context";
import { numberOf } from "./names.ts";
import { phaseOf } from "./phases.ts";
import type { Build, BuildConfig } from "./schema.ts";
import { inputsOf, lastVersionOf } from "./spec.ts";
import { buildsOf, configKeyOf, configTable, putConfig } from "./tables.ts";
import { basesOfOutput, pulledInLog } from "./unreported-images.ts";

/** Runs in the transaction that completes the build. */
export async function recordSuccess(tx: Tx, build: Build, names: RegistryNames): Promise<void> {
  const key = configKeyOf(build);
  if (!key) return;
  const inSpec = inputsOf(build.spec).flatMap(({ from }) => names.findIn(from.name ?? ""));
  const pinned = inSpec.flatMap((local) => (local.digest ? names.pullSpec(local, local.digest) : []));
  const read = build.status?.inputImages ?? (await pulledInLog(tx.db, build, names));
  await record(tx, key, { number: numberOf(build), images: [...new Set([...pinned, ...read])].sort() }, names);
}

/** Gives a record to the configs that have built and have none, as those of a store of format 5 do. */
export async function recordEarlierSuccesses(context: Context): Promise<void> {
  const { store, names, log } = context;

  async function derive(config: BuildConfig): Promise<void> {
    const last = (await buildsOf(store.db, keyOf(config))).findLast((build) => phaseOf(build) === "Complete");
    if (last) return store.write((tx) => recordSuccess(tx, last, names));
    const images = await basesOfOutput(context, config);
    if (images.length > 0) await store.write((tx) => record(tx, keyOf(config), { number: 0, images }, names));
  }

  for (const config of await configTable.list(store.db)) {
    if (config.status?.lastSuccessfulBuild || lastVersionOf(config) === 0) continue;
    // One config must not keep the server from starting. The next start tries again.
    await derive(config).catch((error: unknown) =>
      log.warn(keyOf(config), `cannot tell which images a config's last build read: ${messageOf(error)}`),
    );
  }
}

/** Stores the record, unless a later build has already stored its own. */
async function record(tx: Tx, key: ObjectKey, last: { number: number; images: string[] }, names: RegistryNames) {
  const config = await configTable.get(tx.db, key);
  if (!config || last.number < (config.status?.lastSuccessfulBuild?.number ?? 0)) return;
  await putConfig(tx, { ...config, status: { ...config.status, lastSuccessfulBuild: last } }, names);
}
