import type { ReplicationController } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { Deployments, ReplicaSets, ReplicationControllers } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { hasReason } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { parseDuration } from "#core/support/duration";
import { badRequest } from "#runtime/api/errors";
import { authorize, type User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { type PrunableRevision, planRevisionPrune } from "./revision-plan.ts";
import type { BuildPrune, DeploymentPrune, DeploymentReport } from "./revision-schemas.ts";

/** A kind of revision, and the kind that owns it. */
interface Family {
  revisions: ResourceType;
  owners: ResourceType;
  /** Whether a revision with no reference to an owner is still one of the family. */
  isOrphan?(annotations: Record<string, string>): boolean;
  read(annotations: Record<string, string>, revision: KubeObject): Pick<PrunableRevision, "version" | "phase">;
}

const OF_CONFIGS: Family = {
  revisions: ReplicationControllers,
  owners: served.DeploymentConfigs,
  // A deletion with --cascade=orphan takes the reference away, and leaves this.
  isOrphan: (annotations) => Boolean(annotations["openshift.io/deployment-config.name"]),
  read: (annotations) => ({
    version: Number(annotations["openshift.io/deployment-config.latest-version"]) || 0,
    phase: annotations["openshift.io/deployment.phase"] ?? "New",
  }),
};

const OF_DEPLOYMENTS: Family = {
  revisions: ReplicaSets,
  owners: Deployments,
  read: (annotations) => ({
    version: Number(annotations["deployment.kubernetes.io/revision"]) || 0,
    phase: "Complete",
  }),
};

const OF_BUILD_CONFIGS: Family = {
  revisions: served.Builds,
  owners: served.BuildConfigs,
  isOrphan: () => true,
  read: (annotations, { status: { phase = "New" } = {} }: KubeObject & { status?: { phase?: string } }) => ({
    version: Number(annotations["openshift.io/build.number"]) || 0,
    phase: phase === "Error" || phase === "Cancelled" ? "Failed" : phase,
  }),
};

/** Deletes old revisions, which ends their holds. */
export async function pruneDeployments(
  context: Context,
  kube: KubeClient | undefined,
  user: User,
  spec: DeploymentPrune["spec"],
): Promise<DeploymentReport> {
  if (!kube) throw badRequest("this server has no cluster, and so no deployments");
  return prune(context, kube, user, spec.replicaSets ? [OF_CONFIGS, OF_DEPLOYMENTS] : [OF_CONFIGS], spec);
}

/** Deletes old builds, with their logs and pods. Nothing runs from a build, so the latest is no exception. */
export async function pruneBuilds(
  context: Context,
  kube: KubeClient | undefined,
  user: User,
  spec: BuildPrune["spec"],
): Promise<DeploymentReport> {
  if (!kube) throw badRequest("this server has no cluster, and so no builds");
  return prune(context, kube, user, [OF_BUILD_CONFIGS], { ...spec, evenLatest: true });
}

/** The caller must be allowed to do by hand all that this does. */
async function prune(
  { authority, store, findNamespace }: Context,
  kube: KubeClient,
  user: User,
  families: Family[],
  spec: BuildPrune["spec"] & { evenLatest?: boolean },
): Promise<DeploymentReport> {
  const { namespace, confirm } = spec;
  const may = (verb: string, { group, plural }: ResourceType) =>
    authorize(authority, user, { verb, group, resource: plural, namespace });
  for (const { revisions, owners } of families) {
    await Promise.all([may("list", revisions), may("list", owners), confirm && may("delete", revisions)]);
  }

  const policy = { ...spec, keepYoungerThanMs: parseDuration(spec.keepYoungerThan) };
  const report: DeploymentReport = { dryRun: !confirm, pruned: [], kept: [] };
  for (const family of families) {
    const revisions = await read(kube, family, namespace);
    for (const { revision, remove, reason } of planRevisionPrune(revisions, policy, store.now())) {
      if (!namespace && !isProject(await findNamespace(keyOf(revision.object).namespace ?? ""))) continue;
      const isRemoved = remove && (!confirm || (await deleteUnchanged(kube, family.revisions, revision.object)));
      const reasons = [isRemoved === remove ? reason : "it changed during the prune"];
      report[isRemoved ? "pruned" : "kept"].push({ kind: family.revisions.kind, ...keyOf(revision.object), reasons });
    }
  }
  return report;
}

async function read(kube: KubeClient, family: Family, namespace: string | undefined): Promise<PrunableRevision[]> {
  // In this order, a revision that was just made cannot look like an orphan.
  const revisions = await kube.list(family.revisions, { namespace });
  const owners = new Set((await kube.list(family.owners, { namespace })).items.map(({ metadata }) => metadata?.uid));
  return revisions.items.flatMap((object) => {
    const { annotations = {}, ownerReferences, creationTimestamp = "" } = object.metadata ?? {};
    const owner = ownerReferences?.find(({ kind }) => kind === family.owners.kind);
    if (!owner && !family.isOrphan?.(annotations)) return [];
    return {
      ...family.read(annotations, object),
      object,
      hasPods: hasPods(object),
      owner: owner && owners.has(owner.uid) ? owner.uid : undefined,
      createdAt: Date.parse(creationTimestamp),
    };
  });
}

function hasPods(revision: KubeObject): boolean {
  const { spec, status } = revision as ReplicationController;
  return (spec?.replicas ?? 0) > 0 || (status?.replicas ?? 0) > 0;
}

async function deleteUnchanged(kube: KubeClient, type: ResourceType, object: KubeObject): Promise<boolean> {
  const { uid, resourceVersion } = object.metadata ?? {};
  try {
    await kube.delete(type, keyOf(object), { preconditions: { uid, resourceVersion } });
    return true;
  } catch (error) {
    if (hasReason(error, "Conflict")) return false;
    throw error;
  }
}
