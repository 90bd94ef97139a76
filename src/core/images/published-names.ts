import { readSetting, writeSetting } from "#core/store/settings";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import type { RegistryNames } from "./registry-names.ts";

// A name once published, by any replica, stays a name of the registry, since a workload may still use it.

/** Records a name of the registry. */
export async function publishName({ db }: Tx, name: string): Promise<void> {
  const all = [...new Set([...(await publishedNames(db)), name])];
  await writeSetting(db, "registry-names", JSON.stringify(all));
}

/** Adds the names of the replicas that have started since this one. */
export async function learnNames(db: Db, names: RegistryNames): Promise<void> {
  names.add(await publishedNames(db));
}

export async function publishedNames(db: Db): Promise<string[]> {
  return JSON.parse((await readSetting(db, "registry-names")) ?? "[]");
}
