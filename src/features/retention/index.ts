import { parseDuration } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import type { Call, Resource } from "#runtime/api/resource";
import { review } from "#runtime/api/review";
import { authorize } from "#runtime/auth/authority";
import { onLeader } from "#runtime/controller/leader";
import { trimBuildCaches } from "./build-caches.ts";
import { reviewHistory } from "./history.ts";
import { HistoryReviews, historyReviewSchema } from "./history-schema.ts";
import { LongAnswers } from "./long-answers.ts";
import { Pruner, type PrunerParts } from "./pruner.ts";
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

/** Starts the schedule, and gives the resources of berth.dev that remove content and bring it back. */
export function startRetention(parts: PrunerParts): Resource[] {
  const { context, cluster, settings } = parts;
  const pruner = new Pruner(parts);
  const answers = new LongAnswers(context);
  onLeader(context, (context) => startSchedule(context, pruner.during(context), settings));
  onLeader(context, (context) =>
    periodically(context, "trimming the build caches", parseDuration(settings.checkEvery), () =>
      trimBuildCaches(context, pruner.during(context)),
    ),
  );

  function prune<Spec extends TrashPrune["spec"]>(call: Call, spec: Spec, work: (spec: Spec) => Promise<object>) {
    if (spec.keepYoungerThan !== undefined) parseDuration(spec.keepYoungerThan);
    return answers.answer(call.user, spec.resume, () => work({ ...spec, confirm: spec.confirm && !call.dryRun }));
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
      answers.answer(user, spec.resume, () => reviewStorage(parts, user, spec)),
    ),
    review(BuildPrunes, buildPruneSchema, (call, sent) =>
      prune(call, sent.spec, (spec) => pruneBuilds(context, cluster?.kube, call.user, spec)),
    ),
    review(HistoryReviews, historyReviewSchema, ({ user }, { spec }) => reviewHistory(context, user, spec)),
    review(Restores, restoreSchema, (call, { spec }) => restore(context, call, spec)),
    review(ImagePurges, imagePurgeSchema, (call, { spec }) => purge(parts, call, spec)),
  ];
}
