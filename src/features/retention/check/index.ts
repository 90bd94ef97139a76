import { Gauge } from "prom-client";
import type { Blobs } from "#core/images/blobs";
import { isProject } from "#core/images/projects";
import { Namespaces } from "#core/kinds/kubernetes";
import type { Cluster } from "#core/kube/cluster";
import { uniqueBy } from "#core/support/collections";
import { mapConcurrently } from "#core/support/concurrency";
import { SECOND } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { pauseUnlessAborted } from "#core/support/wait";
import { notFound } from "#runtime/api/errors";
import type { Resource } from "#runtime/api/resource";
import { review } from "#runtime/api/review";
import { authorize, SYSTEM_USER, type User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import type { RefreshHolds } from "#services/holds/refresh";
import { ownContent } from "#services/pull-check/own-registry";
import type { PullThrough } from "#services/registry/pull-through";
import { ImageHolds } from "../holds/schemas.ts";
import { LongRunningOperations } from "../long-running.ts";
import { Checker, type CheckerDependencies, type PreviewPodImage } from "./checker.ts";
import { type CheckedImage, isProblem, reportOf } from "./findings.ts";
import { CHECKED_TYPES, listRequiredImages } from "./required-images.ts";
import { ImageChecks, imageCheckSchema } from "./schemas.ts";

/** What a check reads. Without a cluster it covers only the declared holds. */
export interface CheckDependencies {
  cluster: Cluster | undefined;
  blobs: Blobs;
  pullThrough: PullThrough;
  refreshHolds: RefreshHolds;
  resolveForPod: PreviewPodImage;
}

const NEEDS_AT_ONCE = 8;
const MAX_EVENTS = 100;
/** Time for the cluster to find its aggregated APIs again after a start. */
const SETTLE_MS = 15 * SECOND;

/** The resource of berth.dev that checks on request. */
export function checkResource(context: Context, dependencies: CheckDependencies): Resource {
  const operations = new LongRunningOperations(context);
  return review(ImageChecks, imageCheckSchema, ({ user }, { spec }) =>
    operations.answer(user, spec.resume, () =>
      checkOnRequest(context, dependencies, user, spec.namespace).then(reportOf),
    ),
  );
}

async function checkOnRequest(
  context: Context,
  dependencies: CheckDependencies,
  user: User,
  namespace: string | undefined,
): Promise<CheckedImage[]> {
  const { cluster, blobs, pullThrough, refreshHolds, resolveForPod } = dependencies;
  const { signal } = context;
  for (const { group, plural: resource } of [ImageHolds, ...(cluster ? CHECKED_TYPES : [])]) {
    await authorize(context.authority, user, { verb: "list", group, resource, namespace });
  }
  if (namespace !== undefined && !(await context.findNamespace(namespace))) throw notFound(Namespaces, namespace);
  // A store that is served without its cluster must not answer that all is well.
  if (!cluster) await refreshHolds(user);
  const own = ownContent(blobs.bytes, pullThrough, signal);
  return check(context, { kube: cluster?.kube, own, outside: pullThrough.outside, resolveForPod, signal }, namespace);
}

async function check(context: Context, dependencies: CheckerDependencies, namespace?: string): Promise<CheckedImage[]> {
  const checker = new Checker(context, dependencies);
  const needs = (await listRequiredImages(context, dependencies.kube, namespace)).filter((need) =>
    checker.covers(need),
  );
  return mapConcurrently(needs, NEEDS_AT_ONCE, async (need) => ({ need, fault: await checker.check(need) }));
}

/** Refreshes holds and checks images at intervals. It polls no other registry, since those limit requests. */
export async function checkPeriodically(
  context: Context,
  { cluster, blobs, pullThrough, refreshHolds }: CheckDependencies,
  intervalMs: number,
): Promise<void> {
  const { log, signal, metrics } = context;
  const gauge = (name: string, help: string) => new Gauge({ name, help, registers: [metrics] });
  const problemCount = gauge(
    "berth_check_problems",
    "Images of this registry that are needed and that a new node could not pull.",
  );
  const checkedAt = gauge("berth_check_timestamp_seconds", "When the periodic check last finished.");
  const own: CheckerDependencies["own"] = {
    bytes: blobs.bytes,
    isAtOrigin: async (repository, blob) => (await pullThrough.find(repository, blob)).length > 0,
  };

  await pauseUnlessAborted(Math.min(SETTLE_MS, intervalMs), signal);
  void periodically(context, "the sweep for holds", intervalMs, () => refreshHolds(SYSTEM_USER));
  await periodically(context, "the check of images", intervalMs, async () => {
    const checked = await check(context, { kube: cluster?.kube, own, signal });
    const { problems } = reportOf(checked);
    problemCount.set(problems.length);
    checkedAt.setToCurrentTime();
    for (const { image, cause } of problems) log.warn({ image, cause }, "a new node could not pull an image in use");
    for (const { need, fault } of worthAnEvent(checked)) {
      if (!isProject(await context.findNamespace(need.user.metadata?.namespace ?? ""))) continue;
      await cluster?.event(
        need.user,
        "Warning",
        "ImageNotPullable",
        `A new node could not pull ${need.image}: ${fault?.summary}`,
      );
    }
  });
}

/** Pods go last, so that a thousand of them cannot crowd out the workloads that people look at. */
function worthAnEvent(checked: CheckedImage[]): CheckedImage[] {
  const isPod = ({ need }: CheckedImage) => Number(need.user.kind === "Pod");
  const distinct = uniqueBy(checked.filter(isProblem), ({ need }) => JSON.stringify([need.user, need.image]));
  return distinct.sort((a, b) => isPod(a) - isPod(b)).slice(0, MAX_EVENTS);
}
