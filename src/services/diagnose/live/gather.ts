import type { Pod } from "kubernetes-types/core/v1.js";
import { EndpointSlices, Namespaces, Pods, Services } from "#core/kinds/kubernetes";
import type { KubeObject, ObjectKey } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { uniqueBy } from "#core/support/collections";
import { mapConcurrently } from "#core/support/concurrency";
import { followPod } from "./follow-pods.ts";
import { followRoute } from "./follow-routes.ts";
import { followTriggers } from "./follow-triggers.ts";
import { followClaim, followVolume, isNotGatedByBerth } from "./follow-volumes.ts";
import { followBuild, followConfig, followCronJob, followDeployment, followOwnerOfPods } from "./follow-workloads.ts";
import { isLeaving, isStuckInDeletion } from "./health.ts";
import { ALL_KINDS, type Kind, typeOf } from "./kinds.ts";
import type { ClusterReader } from "./reader.ts";
import { DiagnosisScope, newestFirst } from "./scope.ts";

const FOLLOWERS: Record<Kind, (scope: DiagnosisScope, object: never) => Promise<void>> = {
  Pod: followPod,
  DeploymentConfig: followConfig,
  Deployment: followDeployment,
  ReplicationController: followOwnerOfPods,
  ReplicaSet: followOwnerOfPods,
  StatefulSet: followOwnerOfPods,
  DaemonSet: followOwnerOfPods,
  Job: followOwnerOfPods,
  CronJob: followCronJob,
  Build: followBuild,
  Route: followRoute,
  PersistentVolumeClaim: followClaim,
  PersistentVolume: followVolume,
};

const CONCURRENCY = 8;

export async function gatherOne(reader: ClusterReader, kind: Kind, key: ObjectKey): Promise<DiagnosisScope> {
  return follow(reader, await reader.get(typeOf(kind), key));
}

/** Gathers for each object of a namespace, or of the cluster, that no other listed object owns. */
export async function gatherAll(reader: ClusterReader, namespace: string | undefined): Promise<DiagnosisScope[]> {
  // Throws if pods cannot be listed, since "nothing is wrong" would then be unfounded.
  await reader.listAll(Pods, { namespace });
  if (namespace !== undefined && (await reader.find(Namespaces, { name: namespace })) === null) {
    throw new StatusError("NotFound", `there is no project "${namespace}"`);
  }
  const types = ALL_KINDS.map((kind) => typeOf(kind)).filter((type) => type.namespaced || namespace === undefined);
  const objects = (await Promise.all(types.map((type) => reader.list(type, { namespace })))).flatMap(
    (all) => all ?? [],
  );

  // Routes would read these one by one. A caller who may not list them still gets that far.
  if (objects.some(({ kind }) => kind === "Route"))
    await Promise.allSettled([reader.listAll(Services, { namespace }), reader.listAll(EndpointSlices, { namespace })]);

  const uids = new Set(objects.map(({ metadata }) => metadata?.uid));
  const roots = objects.filter(
    // The owner of a pod that does not go may have all the others that it wants.
    (one) =>
      isStuckInDeletion(one) || !(isLeaving(one) || one.metadata?.ownerReferences?.some(({ uid }) => uids.has(uid))),
  );
  const current = uniqueBy(newestFirst(roots), seriesOf).filter((root) => isNotGatedByBerth(root as Pod));
  return mapConcurrently(current, CONCURRENCY, (root) => follow(reader, root));
}

/** Of the builds of a BuildConfig and the jobs of a CronJob, only the latest matters. */
function seriesOf({ kind, metadata }: KubeObject): string | undefined {
  return ((kind === "Build" || kind === "Job") && metadata?.ownerReferences?.[0]?.uid) || metadata?.uid;
}

async function follow(reader: ClusterReader, subject: KubeObject): Promise<DiagnosisScope> {
  const scope = new DiagnosisScope(reader, subject);
  await FOLLOWERS[subject.kind as Kind](scope, subject as never);
  await followTriggers(scope);
  return scope;
}
