import { LRUCache } from "lru-cache";
import { Gauge } from "prom-client";
import { isProject } from "#core/images/projects";
import { Namespaces } from "#core/kinds/kubernetes";
import { uniqueBy } from "#core/support/collections";
import { SECOND } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { pauseUnlessAborted } from "#core/support/wait";
import { notFound } from "#runtime/api/errors";
import type { Resource } from "#runtime/api/resource";
import { review } from "#runtime/api/review";
import { authorize, SYSTEM_USER, type User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { checkOutsideImage } from "#services/pull-check/outside-registry";
import { type OwnContent, ownContent } from "#services/pull-check/own-registry";
import { RegistryChecks } from "#services/pull-check/registry-checks";
import { ImageHolds } from "../holds/schemas.ts";
import { LongRunningOperations } from "../long-running.ts";
import { type CheckedImage, type CheckResult, isProblem, reportOf } from "./findings.ts";
import { type CheckDependencies, checkInServer, type ServerCheck } from "./in-server.ts";
import { type CheckProgress, ImageChecks, imageCheckSchema } from "./schemas.ts";
import { CHECKED_TYPES } from "./workloads.ts";

const MAX_EVENTS = 100;
/** Time for the cluster to find its aggregated APIs again after a start. */
const SETTLE_MS = 15 * SECOND;

/** The resource of berth.dev that checks on request. */
export function checkResource(context: Context, dependencies: CheckDependencies): Resource {
  const patient = new LongRunningOperations(context);
  const prompt = new LongRunningOperations(context, SECOND);
  const underWay = new LRUCache<string, CheckProgress>({ max: 1000 });
  return review(ImageChecks, imageCheckSchema, async ({ user }, { spec: { namespace, resume, progress: wanted } }) => {
    // Only the replica that does the work knows how far it is.
    const progress = underWay.get(resume ?? "") ?? { done: 0, total: 0 };
    const onProgress = (now: CheckProgress) => Object.assign(progress, now);
    const answer = await (wanted ? prompt : patient).answer(user, resume, () =>
      checkOnRequest(context, dependencies, user, { namespace, onProgress }).then(reportOf),
    );
    if (!wanted || !("pending" in answer)) return answer;
    underWay.set(String(answer.pending), progress);
    return { ...answer, progress };
  });
}

async function checkOnRequest(
  context: Context,
  dependencies: CheckDependencies,
  user: User,
  { namespace, onProgress }: Pick<ServerCheck, "namespace" | "onProgress">,
): Promise<CheckResult> {
  const { cluster, blobs, pullThrough, refreshHolds, resolveForPod, config } = dependencies;
  const { signal } = context;
  const showsWorkloads = cluster || (namespace === undefined && config.clusters.length > 0);
  for (const { group, plural: resource } of [ImageHolds, ...(showsWorkloads ? CHECKED_TYPES : [])]) {
    await authorize(context.authority, user, { verb: "list", group, resource, namespace });
  }
  if (namespace !== undefined && !(await context.findNamespace(namespace))) throw notFound(Namespaces, namespace);
  // A store that is served without its cluster must not answer that all is well.
  if (!cluster) await refreshHolds(user);
  const own = ownContent(blobs.bytes, pullThrough, signal);
  const outside = new RegistryChecks((query, signal) => checkOutsideImage(pullThrough.outside, query, signal), signal);
  return checkInServer(context, dependencies, { namespace, own, outside, resolveForPod, onProgress });
}

/** Refreshes holds and checks images at intervals. It polls no other registry, since those limit requests. */
export async function checkPeriodically(
  context: Context,
  dependencies: CheckDependencies,
  intervalMs: number,
): Promise<void> {
  const { cluster, blobs, pullThrough, refreshHolds } = dependencies;
  const { log, signal, metrics } = context;
  const gauge = (name: string, help: string) => new Gauge({ name, help, registers: [metrics] });
  const problemCount = gauge(
    "berth_check_problems",
    "Images of this registry that are needed and that a new node could not pull.",
  );
  const checkedAt = gauge("berth_check_timestamp_seconds", "When the periodic check last finished.");
  const own: OwnContent = {
    bytes: blobs.bytes,
    isAtOrigin: async (repository, blob) => (await pullThrough.find(repository, blob)).length > 0,
  };

  await pauseUnlessAborted(Math.min(SETTLE_MS, intervalMs), signal);
  void periodically(context, "the sweep for holds", intervalMs, () => refreshHolds(SYSTEM_USER));
  await periodically(context, "the check of images", intervalMs, async () => {
    const { checked, failures = [] } = await checkInServer(context, dependencies, { own });
    const { problems } = reportOf({ checked });
    problemCount.set(problems.length);
    if (failures.length > 0) log.warn({ failures }, "the check of images could not read a further cluster");
    else checkedAt.setToCurrentTime();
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
  const local = checked.filter((one) => isProblem(one) && !one.need.cluster);
  const distinct = uniqueBy(local, ({ need }) => JSON.stringify([need.user, need.image]));
  return distinct.sort((a, b) => isPod(a) - isPod(b)).slice(0, MAX_EVENTS);
}
