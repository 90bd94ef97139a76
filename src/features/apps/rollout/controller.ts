import { Namespaces, ReplicationControllers } from "#core/kinds/kubernetes";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { hasReason, ignore, type StatusReason } from "#core/kinds/status";
import { identityOnly } from "#core/kube/informer";
import { messageOf } from "#core/support/errors";
import { sameJson } from "#core/support/json";
import { systemCall } from "#runtime/api/resource";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { streamFollowers } from "#runtime/controller/stream-followers";
import type { Apps } from "../services.ts";
import type { TriggerProblem } from "../triggers/images.ts";
import { askAgainInMs, fireTriggers } from "../triggers/resolve.ts";
import { measureRollouts } from "./metrics.ts";
import { isSameVersion, perform } from "./perform.ts";
import { readRevision } from "./revision.ts";
import { RevisionStore, released, revisionsOf } from "./revision-store.ts";
import type { RolloutAction, RolloutSituation, RolloutStep } from "./situation.ts";
import { situationReader } from "./situation-reader.ts";
import { statusOf } from "./status.ts";
import { nextStep } from "./step.ts";

const CONCURRENCY = 8;

/** Refusals that the step function is told of, since they count against a hook. Any other error is just retried. */
const REFUSALS: Partial<Record<RolloutAction["do"], StatusReason[]>> = {
  startPod: ["Forbidden", "Invalid", "BadRequest", "InternalError"],
  tagImage: ["Forbidden", "Invalid", "BadRequest", "NotFound"],
};

/** The shell around `nextStep`: it gathers the situation of one config, does the step, and reports the status. */
export function startRollouts(apps: Apps & { context: LeaderContext }): void {
  const { cluster, context, configs } = apps;
  const revisions = new RevisionStore(cluster);
  const situations = situationReader(cluster, context.store.now);
  const streams = streamFollowers(context);
  const namespaces = cluster.informer(Namespaces);
  const controllers = cluster.informer(ReplicationControllers);
  const count = measureRollouts(context.metrics, () => controllers.list());
  const configWatch = watch(context.informer(configs.table, identityOnly));
  const watches = [configWatch, streams.watch, revisions.watch, ...situations.watches];
  startController(context, { name: "rollouts", watches, reconcile, concurrency: CONCURRENCY });

  async function reconcile(key: ObjectKey): Promise<{ againInMs?: number } | undefined> {
    streams.follow(key, []);
    // Its revisions are being deleted, and could not be made again.
    if (namespaces.get({ name: key.namespace ?? "" })?.metadata?.deletionTimestamp) return undefined;
    // In this order, a revision that was orphaned by its config's deletion is never seen with a config that lives.
    const found = await revisions.read(key);
    const fired = await fireTriggers(apps, key, streams).catch(ignore("NotFound"));
    if (!fired) return undefined;
    const { config, problems } = fired;
    for (const rc of released(config, found)) await revisions.update(rc);
    const situation = await situations.situationOf(config, revisionsOf(config, found));

    const { actions, againInMs } = await takeStep(situation).catch(async (error: unknown) => {
      const refusal = hasReason(error, "Conflict", "NotFound") ? undefined : messageOf(error);
      await report(situation, problems, refusal);
      throw error;
    });
    // Only the last of a run of passes need write the status.
    const bringsAnotherPass = actions.some((action) => "rc" in action || action.do === "raiseVersion");
    if (!bringsAnotherPass) await report(situation, problems);
    // But scripts wait for the reason that a new revision has at first.
    const created = actions.flatMap((action) => (action.do === "createRevision" ? readRevision(action.rc) : []));
    if (created.length > 0) await report({ ...situation, revisions: [...situation.revisions, ...created] }, problems);
    const waits = [againInMs, askAgainInMs(problems)].filter((ms) => ms !== undefined);
    return waits.length > 0 ? { againInMs: Math.min(...waits) } : undefined;
  }

  async function takeStep(situation: RolloutSituation): Promise<RolloutStep> {
    const step = nextStep(situation);
    for (const action of step.actions) {
      try {
        await perform(apps, revisions, situation.config, action);
        count(action, situation);
      } catch (error) {
        if (situation.refusal || !hasReason(error, ...(REFUSALS[action.do] ?? []))) throw error;
        return takeStep({ ...situation, refusal: error.message });
      }
    }
    return step;
  }

  async function report(situation: RolloutSituation, problems: TriggerProblem[], refusal?: string): Promise<void> {
    const { config } = situation;
    const status = statusOf(situation, problems, refusal);
    if (sameJson(status, config.status)) return;
    await configs.modify(systemCall(keyOf(config)), (current) =>
      isSameVersion(current, config) ? { ...current, status } : current,
    );
  }
}
