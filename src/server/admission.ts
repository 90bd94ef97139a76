import { admissionHandlers } from "../admission/index.ts";
import type { WebhookPaths } from "../admission/paths.ts";
import type { Context } from "../api/context.ts";
import type { Resource } from "../api/resource.ts";
import { keepWorkloadImages } from "../apps/triggers/annotation.ts";
import type { Cluster } from "../kube/cluster.ts";
import { projectGuard } from "../retention/holds/project-guard.ts";
import { startSecurity } from "../security/index.ts";
import { admitWorkload } from "../services/holds/admission.ts";
import type { Handler } from "../support/http.ts";
import type { Surroundings } from "./subjects.ts";

/** Connects the webhooks to the subjects that decide them, and gives the resources that exist only for their sake. */
export async function startAdmission(
  context: Context,
  cluster: Cluster,
  { inLocalCluster, refreshHolds, imageNames }: Surroundings,
  paths: WebhookPaths,
): Promise<{ handlers: Map<string, Handler>; resources: Resource[] }> {
  const guard = projectGuard(context, refreshHolds);
  const security = await startSecurity(context, cluster);
  const handlers = admissionHandlers({
    paths,
    claimAll: inLocalCluster,
    log: context.log,
    pods: { context, kube: cluster.kube, constraints: security.judge, resolver: imageNames.resolver },
    keepTriggeredImages: (workload, { oldObject }) => keepWorkloadImages(workload, oldObject ?? undefined),
    async admitWorkload(write) {
      await admitWorkload(context, write);
      await imageNames.checkWorkload(write.object, write.oldObject, write);
    },
    admitProjectDeletion: (deletion) => guard(deletion.object, deletion),
  });
  return { handlers, resources: [security.resource] };
}
