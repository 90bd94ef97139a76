import type { Cluster } from "#core/kube/cluster";
import type { Handler } from "#core/support/http";
import { admissionHandlers } from "#features/admission/index";
import type { WebhookPaths } from "#features/admission/paths";
import { keepWorkloadImages } from "#features/apps/triggers/annotation";
import { projectGuard } from "#features/retention/holds/project-guard";
import { startSecurity } from "#features/security/index";
import type { Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import { admitWorkload } from "#services/holds/admission";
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
