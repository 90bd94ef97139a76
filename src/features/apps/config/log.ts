import type { Pod } from "kubernetes-types/core/v1.js";
import { Pods, ReplicationControllers } from "#core/kinds/kubernetes";
import { keyOf, pathOf, subresourceType } from "#core/kinds/objects";
import { isReady } from "#core/kinds/pod-status";
import type { KubeClient } from "#core/kube/client";
import { compareText } from "#core/support/collections";
import { SECOND } from "#core/support/duration";
import { waitFor } from "#core/support/wait";
import { badRequest } from "#runtime/api/errors";
import { isTrue } from "#runtime/api/query";
import type { Call, Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { labelValue, revisionName } from "../rollout/naming.ts";
import { isShuttingDown, livePodsOf } from "../rollout/pods.ts";
import { type Revision, readRevision } from "../rollout/revision.ts";
import type { Apps } from "../services.ts";
import { rolloutLog } from "./rollout-log.ts";
import { DeploymentConfigs } from "./schema.ts";
import { latestVersionOf } from "./spec.ts";

const POD_LOG_OPTIONS = ["container", "follow", "sinceSeconds", "sinceTime", "timestamps", "tailLines", "limitBytes"];

/** The log of one of the application's pods or, if the revision has none or is not complete, of its rollout. */
export function logEndpoint(apps: Apps): Endpoint {
  const { kube } = apps.cluster;
  return {
    type: subresourceType(DeploymentConfigs, "DeploymentLog"),
    schema: kindSchema("The log of a DeploymentConfig.", {}),
    storage: {
      async stream(call) {
        const revision = await findRevision(apps, call);
        const pod = revision.phase === "Complete" ? await bestPodOf(kube, revision) : undefined;
        if (!pod) return rolloutLog(kube, revision, call);
        const query = Object.fromEntries([...call.query].filter(([option]) => POD_LOG_OPTIONS.includes(option)));
        query.container ||= defaultContainerOf(pod);
        return kube.stream(pathOf(Pods, keyOf(pod), "log"), { query, signal: call.signal });
      },
    },
  };
}

async function findRevision({ configs, cluster }: Apps, call: Call): Promise<Revision> {
  const latest = latestVersionOf(await configs.get(call));
  if (latest === 0) throw badRequest(`"${call.name}" has not been rolled out yet`);
  const asked = call.query.get("version");
  const version = asked ? Number(asked) : latest - Number(isTrue(call.query.get("previous")));
  if (!Number.isInteger(version) || version < 1 || version > latest) {
    throw badRequest(
      `"${call.name}" has no ${asked ? `revision ${asked}` : "earlier revision"}; its latest is ${latest}`,
    );
  }

  // The latest version may be a moment ahead of its revision.
  const timeoutMs = version === latest && !isTrue(call.query.get("nowait")) ? 10 * SECOND : 0;
  const key = { namespace: call.namespace, name: revisionName(call.name, version) };
  const find = () => cluster.kube.find(ReplicationControllers, key);
  const rc = await waitFor(key.name, find, { timeoutMs, signal: call.signal }).catch(() =>
    cluster.kube.get(ReplicationControllers, key),
  );
  return readRevision(rc);
}

/** A ready pod if there is one, and of those the one with the longest log. */
async function bestPodOf(kube: KubeClient, revision: Revision): Promise<Pod | undefined> {
  const { namespace } = keyOf(revision.rc);
  const { items } = await kube.list(Pods, { namespace, labelSelector: `deployment=${labelValue(revision.name)}` });
  const pods = livePodsOf([revision], items)
    .filter((pod) => !isShuttingDown(pod))
    .sort((a, b) => compareText(a.metadata?.creationTimestamp ?? "", b.metadata?.creationTimestamp ?? ""));
  return pods.find(isReady) ?? pods[0];
}

function defaultContainerOf({ metadata, spec }: Pod): string {
  return metadata?.annotations?.["kubectl.kubernetes.io/default-container"] ?? spec?.containers[0]?.name ?? "";
}
