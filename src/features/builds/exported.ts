// Builds and configs that were exported and are applied again, in any order. None of it may run a finished build again,
// or reuse its number.

import type { RegistryNames } from "#core/images/registry-names";
import { controllerOf, keyOf } from "#core/kinds/objects";
import type { Tx } from "#core/store/store";
import { ownedBy } from "./generate.ts";
import { CONFIG_NAME, numberOf, OLD_CONFIG_LABEL } from "./names.ts";
import { type BuildPhaseStatus, isOver, phaseOf, withPhase } from "./phases.ts";
import { type Build, type BuildConfig, BuildConfigs } from "./schema.ts";
import { followedBy, hasBuilt, lastVersionOf } from "./spec.ts";
import { buildsOf, buildTable, configKeyOf, configTable, putConfig } from "./tables.ts";

const CANCELLED: BuildPhaseStatus = {
  phase: "Cancelled",
  reason: "CancelledBuild",
  message: "The build was cancelled by the user.",
};
const LEFT_RUNNING: BuildPhaseStatus = {
  phase: "Error",
  reason: "BuildPodDeleted",
  message: "The build had not ended when it was exported, and its pod is not here.",
};

/** Whether a Build that a client creates has had its run. */
export function hasRunElsewhere(sent: Build): boolean {
  return phaseOf(sent) !== "New" || Boolean(sent.status?.cancelled);
}

/** An exported Build as it is stored: ended, and with the status that it came with. */
export function asEnded(sent: Build, now: number): Build {
  const { metadata = {}, status = {} } = sent;
  const { namespace, annotations, labels } = metadata;
  const owner = owningConfigOf(sent);
  const name =
    status.config?.name ??
    annotations?.[CONFIG_NAME] ??
    owner?.name ??
    labels?.[CONFIG_NAME] ??
    labels?.[OLD_CONFIG_LABEL];
  const ended = isOver(sent) ? status : withPhase(status, status.cancelled ? CANCELLED : LEFT_RUNNING, now);
  const config = name ? { kind: BuildConfigs.kind, namespace, name } : undefined;
  // The owner's UID is that of the config elsewhere, so Kubernetes would delete the Build as garbage.
  return { ...ownedBy(sent, undefined), status: { output: {}, ...ended, config } };
}

/** Keeps the present owner, since an export that is applied again names the config that owned it elsewhere. */
export function withOwnerKept(sent: Build, previous: Build): Build {
  const [named, owner] = [owningConfigOf(sent), owningConfigOf(previous)];
  return named && named.uid !== owner?.uid ? ownedBy(sent, owner && { metadata: owner }) : sent;
}

function owningConfigOf({ metadata }: Build) {
  return metadata?.ownerReferences?.find(({ kind }) => kind === BuildConfigs.kind);
}

/** What a new config keeps of the status that it was sent with. */
export function importedStatus({ spec, status }: BuildConfig): BuildConfig["status"] {
  const { lastVersion = 0, imageChangeTriggers = [], lastSuccessfulBuild: last } = status ?? {};
  if (lastVersion === 0) return { lastVersion };
  // OpenShift 3 had a trigger's last image only in the spec.
  const inSpec = (spec.triggers ?? []).flatMap((trigger) => {
    const { namespace, name } = followedBy(trigger, spec) ?? {};
    const { lastTriggeredImageID } = trigger.imageChange ?? {};
    return lastTriggeredImageID ? { from: { namespace, name }, lastTriggeredImageID } : [];
  });
  return {
    lastVersion,
    imported: true,
    imageChangeTriggers: [...imageChangeTriggers.filter(({ from }) => from?.name), ...inSpec],
    lastSuccessfulBuild: last && { ...last, number: Math.min(last.number, lastVersion) },
  };
}

/** Runs in the transaction that creates a config. Builds that a deleted config still owns are about to go with it. */
export async function adoptBuilds(tx: Tx, config: BuildConfig, names: RegistryNames): Promise<void> {
  const builds = (await buildsOf(tx.db, keyOf(config))).filter((build) => isOver(build) && !controllerOf(build));
  if (builds.length > 0) await adopt(tx, config, builds, names);
}

/** Runs in the transaction that creates an ended Build. */
export async function joinConfig(tx: Tx, build: Build, names: RegistryNames): Promise<void> {
  const key = configKeyOf(build);
  const config = key && (await configTable.get(tx.db, key));
  if (config && !config.metadata?.deletionTimestamp) await adopt(tx, config, [build], names);
}

async function adopt(tx: Tx, config: BuildConfig, builds: Build[], names: RegistryNames): Promise<void> {
  for (const build of builds) if (!controllerOf(build)) await buildTable.put(tx, ownedBy(build, config));
  const lastVersion = Math.max(lastVersionOf(config), ...builds.map(numberOf));
  if (lastVersion === lastVersionOf(config)) return;
  const status = { ...config.status, lastVersion, imported: !hasBuilt(config) || undefined };
  await putConfig(tx, { ...config, status }, names);
}
