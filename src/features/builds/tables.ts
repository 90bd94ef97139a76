import type { RegistryNames } from "#core/images/registry-names";
import { keyOf, type ObjectKey, qualifiedName } from "#core/kinds/objects";
import { identityOnly } from "#core/kube/informer";
import { ObjectTable } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { holdStored } from "#services/holds/sources/stored-objects";
import { numberOf } from "./names.ts";
import { type Build, type BuildConfig, BuildConfigs, Builds } from "./schema.ts";

export const configTable = new ObjectTable<BuildConfig>(qualifiedName(BuildConfigs));
export const buildTable = new ObjectTable<Build>(qualifiedName(Builds));

/** Stores a config with its holds, in a transaction that is not its own write. */
export async function putConfig(tx: Tx, config: BuildConfig, names: RegistryNames): Promise<void> {
  await holdStored(tx, BuildConfigs, await configTable.put(tx, config), names);
}

/** Which config a build was made from. That may be gone by now. */
export function configKeyOf(build: Build): ObjectKey | undefined {
  const name = build.status?.config?.name;
  return name ? { namespace: keyOf(build).namespace, name } : undefined;
}

/** What the controllers' cache keeps of a build. */
export function trimBuild(build: Build): Build {
  const { spec, status } = build;
  const kept = {
    spec: { source: { binary: spec.source?.binary } },
    status: { phase: status?.phase, config: status?.config },
  };
  return { ...identityOnly(build), ...kept } as Build;
}

/** A config's builds, in order of their numbers. */
export async function buildsOf(db: Db, { namespace, name }: ObjectKey): Promise<Build[]> {
  const named = await buildTable.list(db, { namespace, prefix: `${name}-` });
  return named.filter((build) => configKeyOf(build)?.name === name).sort((a, b) => numberOf(a) - numberOf(b));
}
