import { DAY, HOUR } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { imageNamesOf } from "#features/admission/names/index";
import type { ConsoleDependencies } from "#features/console/index";
import { baseCopies } from "#features/copies/builds";
import { Copies } from "#features/copies/copies";
import { copyExplainer, copyReviewer } from "#features/copies/reviews";
import { projectGuard } from "#features/retention/holds/project-guard";
import { OutsidePruners } from "#features/retention/outside-pruners";
import { ClusterPolicy } from "#features/users/cluster-policy";
import type { FrontDoor } from "#features/users/front-door";
import { StoredPolicy } from "#features/users/stored-policy";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import type { AuditLog } from "#runtime/audit/audit-log";
import type { Runnable } from "#runtime/controller/leader";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { causeReviewResource } from "#services/diagnose/live/resource";
import { startHolds } from "#services/holds/refresh";
import { PullThrough } from "#services/registry/pull-through";
import { storeCheckResource } from "#services/registry/store-check";
import { Uploads } from "#services/registry/uploads";

/** All that a feature can ask for. */
export type ServerDependencies = ConsoleDependencies & { audit: AuditLog; frontDoor: FrontDoor | undefined } & Awaited<
    ReturnType<typeof startServices>
  >["services"];

/** Makes what several features and the registry share. `own` is what these services themselves serve and run. */
export async function startServices({ mode, context, cluster, config, blobs, allRoles }: FeatureDependencies) {
  const holds = await startHolds(context, cluster, { ignored: config.retention.ignore, further: config.clusters });
  const { refreshHolds } = holds;
  const pullThrough = new PullThrough(context, blobs, new OutsideRegistries(config.registries, cluster?.kube));
  const uploads = new Uploads(blobs);
  // An attached server admits no pods, so it could give none a copy.
  const copies =
    cluster && mode !== "attached" ? new Copies(context, cluster, pullThrough.outside, config.copies) : undefined;
  const services = {
    copies,
    reviewCopies: cluster && copies && (() => copyReviewer(context, cluster.kube, copies, blobs.bytes)),
    baseCopies: copies && baseCopies(context, copies),
    refreshHolds,
    pullThrough,
    uploads,
    pruning: new OutsidePruners(context, cluster, refreshHolds),
    imageNames: imageNamesOf(context, cluster, { ...config, missing: config.images.missing }),
    guardDeletion: projectGuard(context, refreshHolds),
    policy: cluster ? new ClusterPolicy(cluster.kube) : new StoredPolicy(context, allRoles),
  };
  const cleanUp: Runnable = (context) => {
    void periodically(context, "removing abandoned uploads", HOUR, () => uploads.removeAbandoned(context.store.now()));
    void periodically(context, "removing leftover blobs", DAY, () => blobs.removeLeftovers(context.signal));
  };
  const own: Feature = {
    resources: [
      causeReviewResource(context, {
        kube: cluster?.kube,
        bytes: blobs.bytes,
        pullThrough,
        explainCopies: copies && copyExplainer(context, copies),
      }),
      storeCheckResource(context.store, blobs.bytes),
    ],
    controllers: [...holds.controllers, cleanUp],
  };
  return { services, own };
}
