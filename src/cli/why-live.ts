import type { APIResourceList } from "kubernetes-types/meta/v1.js";
import { apiVersionOf } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { SECOND } from "#core/support/duration";
import { UsageError } from "#core/support/errors";
import { ask } from "#features/retention/client";
import { lookupFromHost } from "#operations/cluster/addresses";
import type { Diagnosis, Target } from "#services/diagnose/live/index";
import { type Kind, typeOf } from "#services/diagnose/live/kinds";
import { CauseReviews, causeReviewSchema } from "#services/diagnose/live/schema";
import type { ClientOptions } from "./client-command.ts";
import { currentProject, findConnection, withConnection } from "./connection.ts";

/** The flags of `berth why`. */
export interface WhyOptions extends ClientOptions {
  allNamespaces?: boolean;
  direct?: boolean;
}

export type NamedObject = { kind: Kind; name: string };

const DISCOVERY_TIMEOUT_MS = 10 * SECOND;

/** Diagnoses a cluster, through Berth's server if one is up there, since it knows its registry's history. */
export async function diagnoseCluster(named: NamedObject | undefined, options: WhyOptions): Promise<Diagnosis> {
  const target = await targetOf(named, options);
  return withConnection(await findConnection(options, "cluster"), async (kube) => {
    if (!options.direct && (await servesReviews(kube))) return ask(kube, CauseReviews, target);
    const { diagnoseLive } = await import("#services/diagnose/live/index");
    const { ClusterReader } = await import("#services/diagnose/live/reader");
    const { queryFromThisMachine } = await import("#services/diagnose/live/query-external");
    const { queryStreamsFirst } = await import("#services/diagnose/live/query-streams");
    const reader = new ClusterReader(kube);
    return diagnoseLive(reader, target, queryStreamsFirst(reader, queryFromThisMachine(lookupFromHost)));
  });
}

async function targetOf(named: NamedObject | undefined, options: WhyOptions): Promise<Target> {
  if (options.allNamespaces && (named || options.namespace)) {
    throw new UsageError("-A means everything in every project, so it goes with neither a name nor -n");
  }
  const isClusterWide = options.allNamespaces || (named && !typeOf(named.kind).namespaced);
  const target = { ...named, namespace: isClusterWide ? undefined : await currentProject(options) };
  const [issue] = causeReviewSchema.shape.spec.safeParse(target).error?.issues ?? [];
  if (issue)
    throw new UsageError(
      `${JSON.stringify(issue.path[0] === "name" ? named?.name : target.namespace)}: ${issue.message}`,
    );
  return target as Target;
}

async function servesReviews(kube: KubeClient): Promise<boolean> {
  try {
    const path = `/apis/${apiVersionOf(CauseReviews)}`;
    const { resources } = await kube.request<APIResourceList>("GET", path, { timeoutMs: DISCOVERY_TIMEOUT_MS });
    return resources.some(({ name }) => name === CauseReviews.plural);
  } catch (error) {
    if (hasReason(error, "NotFound", "Forbidden", "ServiceUnavailable", "InternalError")) return false;
    throw error;
  }
}
