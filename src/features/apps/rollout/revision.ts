import type { PodTemplateSpec, ReplicationController } from "kubernetes-types/core/v1.js";
import type { OwnerReference } from "kubernetes-types/meta/v1.js";
import { keyOf, LAST_APPLIED } from "#core/kinds/objects";
import { containersOf } from "#core/kinds/pod-spec";
import { stringifyJson } from "#core/support/json";
import { APPS_V1, type ConfigSpec, type DeploymentConfig, deploymentConfigSchema } from "../config/schema.ts";
import { latestVersionOf } from "../config/spec.ts";
import { templateShapeProblems } from "../config/validate.ts";
import { type Journal, parseAnnotation, parseJournal } from "./journal.ts";
import { ANNOTATIONS, CONFIG_NAME, REVISION_NAME } from "./names.ts";
import { labelValue, revisionName } from "./naming.ts";

const PHASES = ["New", "Pending", "Running", "Complete", "Failed"] as const;
export type RolloutPhase = (typeof PHASES)[number];

/** One version of a config: a ReplicationController, with what its annotations say. */
export interface Revision {
  readonly rc: ReplicationController;
  readonly name: string;
  readonly version: number;
  readonly phase: RolloutPhase;
  readonly cancelled: boolean;
  /** The config's spec when this revision was made. */
  readonly spec: ConfigSpec;
  readonly journal: Journal;
  /** How many pods it is to have. */
  readonly replicas: number;
  /** How many it has, not counting those that have ended or are shutting down. */
  readonly present: number;
  /** How many are available and will stay. */
  readonly available: number;
}

/** Every pass reads all of a config's revisions, and most are the very objects that the last pass read. */
const alreadyRead = new WeakMap<ReplicationController, Revision>();

export function readRevision(rc: ReplicationController): Revision {
  const revision = alreadyRead.get(rc) ?? parseRevision(rc);
  alreadyRead.set(rc, revision);
  return revision;
}

function parseRevision(rc: ReplicationController): Revision {
  const annotations = rc.metadata?.annotations ?? {};
  const replicas = rc.spec?.replicas ?? 0;
  const encoded = parseAnnotation(deploymentConfigSchema, annotations[ANNOTATIONS.config])?.spec;
  const version = annotations[ANNOTATIONS.version] ?? "";
  return {
    rc,
    name: keyOf(rc).name,
    version: /^\d{1,10}$/.test(version) ? Number(version) : 0,
    phase: PHASES.find((phase) => phase === annotations[ANNOTATIONS.phase]) ?? "New",
    cancelled: annotations[ANNOTATIONS.cancelled] === "true",
    spec: encoded && templateShapeProblems(encoded).length === 0 ? encoded : { template: bareTemplateOf(rc) },
    journal: parseJournal(annotations[ANNOTATIONS.journal]),
    replicas,
    present: rc.status?.replicas ?? 0,
    available: Math.min(rc.status?.availableReplicas ?? 0, replicas),
  };
}

/** The name of the config that a controller's label points to. */
export function configNameOf({ metadata }: ReplicationController): string {
  const [label = "", whole = ""] = [metadata?.labels?.[CONFIG_NAME], metadata?.annotations?.[CONFIG_NAME]];
  return labelValue(whole) === label ? whole : label;
}

export function isOver({ phase }: Revision): boolean {
  return phase === "Complete" || phase === "Failed";
}

export function isLeftAlone({ rc }: Revision): boolean {
  return rc.metadata?.annotations?.[ANNOTATIONS.leftAlone] !== undefined;
}

/** The newest revision that rolled out: the one that runs when no rollout does. */
export function lastGoodOf(revisions: readonly Revision[]): Revision | undefined {
  return revisions.findLast(({ phase }) => phase === "Complete");
}

export function withReplicas(rc: ReplicationController, replicas: number): ReplicationController {
  return { ...rc, spec: { ...rc.spec, replicas } };
}

export function ownerReferenceTo(config: DeploymentConfig): OwnerReference {
  const { name = "", uid = "" } = config.metadata ?? {};
  return { apiVersion: APPS_V1, kind: "DeploymentConfig", name, uid, controller: true, blockOwnerDeletion: true };
}

/** The ReplicationController for a config's latest version, with no pods yet. */
export function newRevision(config: DeploymentConfig): Revision {
  const { metadata: { namespace, name: configName = "", labels, annotations } = {}, spec, status } = config;
  const version = latestVersionOf(config);
  const name = revisionName(configName, version);
  const identity = { [CONFIG_NAME]: configName, [ANNOTATIONS.version]: String(version) };
  const selector = { deploymentconfig: labelValue(configName), deployment: labelValue(name) };
  const { [LAST_APPLIED]: _, ...ownAnnotations } = annotations ?? {};
  const encoded = {
    apiVersion: APPS_V1,
    kind: "DeploymentConfig",
    metadata: { namespace, name: configName, labels, annotations: ownAnnotations },
    spec,
    status: { latestVersion: version, details: status?.details },
  };
  const leftAlone = annotations?.[ANNOTATIONS.leftAlone];
  const podSpec = structuredClone(spec.template.spec);
  // A template may have spaces around an image, and a pod may not.
  for (const container of containersOf({ spec: podSpec })) container.image = container.image?.trim();
  return readRevision({
    metadata: {
      namespace,
      name,
      labels: { ...labels, [CONFIG_NAME]: labelValue(configName) },
      annotations: {
        ...identity,
        ...(leftAlone !== undefined && { [ANNOTATIONS.leftAlone]: leftAlone }),
        [ANNOTATIONS.phase]: "New",
        [ANNOTATIONS.config]: stringifyJson(encoded),
        [ANNOTATIONS.reason]: status?.details?.message ?? "",
      },
      ownerReferences: [ownerReferenceTo(config)],
    },
    spec: {
      replicas: 0,
      minReadySeconds: spec.minReadySeconds,
      selector: { ...spec.selector, ...selector },
      template: {
        metadata: {
          ...spec.template.metadata,
          labels: { ...spec.template.metadata?.labels, ...selector },
          annotations: { ...spec.template.metadata?.annotations, ...identity, [REVISION_NAME]: name },
        },
        spec: podSpec,
      },
    },
  });
}

/** The template of a revision that has lost its encoded config, less what `newRevision` added. */
function bareTemplateOf({ spec }: ReplicationController): PodTemplateSpec {
  const { metadata = {}, spec: podSpec } = structuredClone(spec?.template ?? {});
  for (const key of ["deploymentconfig", "deployment"]) delete metadata.labels?.[key];
  for (const key of [CONFIG_NAME, ANNOTATIONS.version, REVISION_NAME]) delete metadata.annotations?.[key];
  if (Object.keys(metadata.annotations ?? {}).length === 0) delete metadata.annotations;
  return { metadata, spec: podSpec };
}
