import { HOUR, parseDuration } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import type { Call, Resource } from "#runtime/api/resource";
import { review } from "#runtime/api/review";
import { authorize } from "#runtime/auth/authority";
import type { RefreshHolds } from "#services/holds/refresh";
import type { PullThrough } from "#services/registry/pull-through";
import { trimBuildCaches } from "./build-caches.ts";
import type { CheckDependencies } from "./check/in-server.ts";
import { checkPeriodically, checkResource } from "./check/index.ts";
import { reviewHistory } from "./history.ts";
import { HistoryReviews, historyReviewSchema } from "./history-schema.ts";
import { removeEndedHolds } from "./holds/image-holds.ts";
import { holdApi } from "./holds/index.ts";
import { LongRunningOperations } from "./long-running.ts";
import type { OutsidePruners } from "./outside-pruners.ts";
import { Pruner, type PrunerDependencies } from "./pruner.ts";
import { purge } from "./purge.ts";
import { ImagePurges, imagePurgeSchema } from "./purge-schema.ts";
import { restore } from "./restore.ts";
import { Restores, restoreSchema } from "./restore-schema.ts";
import { BuildPrunes, buildPruneSchema, DeploymentPrunes, deploymentPruneSchema } from "./revision-schemas.ts";
import { pruneBuilds, pruneDeployments } from "./revisions.ts";
import { startSchedule } from "./schedule.ts";
import { ImagePrunes, imagePruneSchema, type TrashPrune, TrashPrunes, trashPruneSchema } from "./schemas.ts";
import { reviewStorage } from "./usage.ts";
import { StorageReviews, storageReviewSchema } from "./usage-schema.ts";

type Dependencies = FeatureDependencies & {
  refreshHolds: RefreshHolds;
  pullThrough: PullThrough;
  pruning: OutsidePruners;
  reviewCopies?: CheckDependencies["reviewCopies"];
  imageNames: { resolveForPod: CheckDependencies["resolveForPod"] };
};

export function feature(dependencies: Dependencies): Feature {
  const { context, cluster, config, blobs, refreshHolds, pruning, imageNames } = dependencies;
  const parts = { context, cluster, blobs, refreshHolds, settings: config.retention };
  const checks = { ...dependencies, resolveForPod: imageNames.resolveForPod };
  const pruner = new Pruner(parts);
  const checkEvery = parseDuration(config.retention.checkEvery);
  return {
    resources: [...holdApi(context, refreshHolds), checkResource(context, checks), ...pruneApi(parts, pruner)],
    controllers: [
      (context) => pruning.keepSettling(context),
      (context) => periodically(context, "removing holds that have ended", HOUR, () => removeEndedHolds(context)),
      (context, cluster) => checkPeriodically(context, { ...checks, cluster }, checkEvery),
      (context) => startSchedule(context, pruner.during(context), config.retention),
      (context) =>
        periodically(context, "trimming the build caches", checkEvery, () =>
          trimBuildCaches(context, pruner.during(context)),
        ),
    ],
  };
}

/** The resources of berth.dev that remove content and bring it back. */
function pruneApi(parts: PrunerDependencies, pruner: Pruner): Resource[] {
  const { context, cluster } = parts;
  const operations = new LongRunningOperations(context);

  function prune<Spec extends TrashPrune["spec"]>(call: Call, spec: Spec, work: (spec: Spec) => Promise<object>) {
    if (spec.keepYoungerThan !== undefined) parseDuration(spec.keepYoungerThan);
    return operations.answer(call.user, spec.resume, () => work({ ...spec, confirm: spec.confirm && !call.dryRun }));
  }

  async function callerOf({ user }: Call, resource: string, { namespace }: TrashPrune["spec"]) {
    await authorize(context.authority, user, { verb: "prune", group: "berth.dev", resource, namespace });
    return { user, via: "prune" };
  }

  return [
    review(ImagePrunes, imagePruneSchema, (call, sent) =>
      prune(call, sent.spec, async (spec) => pruner.pruneImages(await callerOf(call, "images", spec), spec)),
    ),
    review(TrashPrunes, trashPruneSchema, (call, sent) =>
      prune(call, sent.spec, async (spec) => pruner.pruneTrash(await callerOf(call, "trash", spec), spec)),
    ),
    review(DeploymentPrunes, deploymentPruneSchema, (call, sent) =>
      prune(call, sent.spec, (spec) => pruneDeployments(context, cluster?.kube, call.user, spec)),
    ),
    review(StorageReviews, storageReviewSchema, ({ user }, { spec }) =>
      operations.answer(user, spec.resume, () => reviewStorage(parts, user, spec)),
    ),
    review(BuildPrunes, buildPruneSchema, (call, sent) =>
      prune(call, sent.spec, (spec) => pruneBuilds(context, cluster?.kube, call.user, spec)),
    ),
    review(HistoryReviews, historyReviewSchema, ({ user }, { spec }) => reviewHistory(context, user, spec)),
    review(Restores, restoreSchema, (call, { spec }) => restore(context, call, spec)),
    review(ImagePurges, imagePurgeSchema, (call, { spec }) => purge(parts, call, spec)),
  ];
}
