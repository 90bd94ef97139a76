import type { ReplicationController } from "kubernetes-types/core/v1.js";
import { Pods } from "#core/kinds/kubernetes";
import { keyOf, pathOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { StreamTag } from "#core/kinds/stream-names";
import { stopSidecars } from "#core/kube/sidecars";
import { messageOf } from "#core/support/errors";
import { conflict } from "#runtime/api/errors";
import { systemCall } from "#runtime/api/resource";
import { authorize } from "#runtime/auth/authority";
import { serviceAccountUser } from "#runtime/auth/service-account";
import type { Context } from "#runtime/controller/context";
import { streamTags } from "#services/streams/istags";
import { ImageStreamTags } from "#services/streams/schemas";
import { StreamObjects } from "#services/streams/stream-objects";
import { type DeploymentConfig, DeploymentConfigs } from "../config/schema.ts";
import { latestVersionOf } from "../config/spec.ts";
import type { Apps } from "../services.ts";
import { ANNOTATIONS, DEPLOYER } from "./names.ts";
import type { RevisionStore } from "./revision-store.ts";
import type { LogSource, RolloutAction } from "./situation.ts";

const QUOTED_LINES = 20;
const QUOTED_CHARACTERS = 4000;

/** Does what a step decided for `config`. */
export async function perform(
  apps: Apps,
  revisions: RevisionStore,
  config: DeploymentConfig,
  action: RolloutAction,
): Promise<unknown> {
  const { cluster, configs, context } = apps;
  switch (action.do) {
    case "raiseVersion":
      return configs.modify(systemCall(keyOf(config)), (current) => {
        if (!isSameVersion(current, config)) throw conflict(DeploymentConfigs, keyOf(config).name);
        // The generation stays: the status has not shown a result for it, since a new version was due.
        return { ...current, status: { ...current.status, latestVersion: action.to, details: action.details } };
      });
    case "createRevision":
      return revisions.create(action.rc);
    case "updateRevision":
      return revisions.update(action.quoting ? await withLastLogLines(apps, action.rc, action.quoting) : action.rc);
    case "deleteRevision":
      return revisions.delete(action.rc);
    case "startPod":
      return cluster.kube.create(Pods, action.pod).catch(ignore("AlreadyExists"));
    case "deletePod":
      return cluster.kube.delete(Pods, keyOf(action.pod), { preconditions: { uid: action.pod.metadata?.uid } });
    case "stopSidecars":
      // A policy of the cluster may refuse this, which is no reason to hold the rollout up.
      return stopSidecars(cluster.kube, action.pod).catch((error: unknown) =>
        context.log.warn(keyOf(action.pod), `cannot stop the sidecars: ${messageOf(error)}`),
      );
    case "tagImage":
      return tagAsDeployer(context, config.metadata?.namespace ?? "", action.image, action.to);
    case "announce":
      return cluster.event(config, action.type, action.reason, action.message);
  }
}

export function isSameVersion(a: DeploymentConfig, b: DeploymentConfig): boolean {
  const isSameGeneration = a.metadata?.uid === b.metadata?.uid && a.metadata?.generation === b.metadata?.generation;
  return isSameGeneration && latestVersionOf(a) === latestVersionOf(b);
}

/** Stores the end of a pod's log in the revision. An unreadable log must not keep the rollout from failing. */
async function withLastLogLines(
  { cluster }: Apps,
  rc: ReplicationController,
  { pod, container, previous }: LogSource,
): Promise<ReplicationController> {
  const path = pathOf(Pods, { namespace: rc.metadata?.namespace, name: pod }, "log");
  const query = { container, previous, tailLines: QUOTED_LINES, limitBytes: 1024 * 1024 };
  const text = await cluster.kube.request<string>("GET", path, { query, timeoutMs: 3000 }).catch(() => "");
  if (!text) return rc;
  const annotations = { ...rc.metadata?.annotations, [ANNOTATIONS.lastLogLines]: text.slice(-QUOTED_CHARACTERS) };
  return { ...rc, metadata: { ...rc.metadata, annotations } };
}

/** Does what `oc tag` would for the project's deployer account, so that a hook never has the server's own rights. */
async function tagAsDeployer(context: Context, project: string, image: string, to: StreamTag): Promise<void> {
  const user = serviceAccountUser(project, DEPLOYER);
  const key = { namespace: to.project, name: `${to.stream}:${to.tag}` };
  const { group, plural: resource } = ImageStreamTags;
  await authorize(context.authority, user, { verb: "update", group, resource, ...key });

  const isElsewhere = context.names.findIn(image).length === 0;
  const tag = { name: to.tag, from: { kind: "DockerImage", name: image }, reference: isElsewhere || undefined };
  await streamTags(context, new StreamObjects(context)).update({ ...systemCall(key), user }, (current) => ({
    metadata: { ...key, annotations: current.metadata?.annotations },
    tag,
  }));
}
