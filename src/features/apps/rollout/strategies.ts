import { sum } from "#core/support/collections";
import { SECOND } from "#core/support/duration";
import type { Strategy } from "../config/schema.ts";
import { type HookName, paramsOf, rollingBounds } from "../config/spec.ts";
import type { RevisionDraft } from "./draft.ts";
import { faultOfRevision, faultOfShutdown } from "./faults.ts";
import { livePodsOf } from "./pods.ts";
import type { Revision } from "./revision.ts";
import type { RolloutSituation } from "./situation.ts";
import { BUSY, FINISHED, type RolloutStage, type StageOutcome } from "./stage.ts";
import { customStage, hookStage } from "./tasks.ts";

export function stagesOf(strategy: Strategy = {}): RolloutStage[] {
  const hook = (name: HookName): RolloutStage[] => {
    const defined = paramsOf(strategy)[name];
    return defined ? [hookStage(name, defined)] : [];
  };
  switch (strategy.type || "Rolling") {
    case "Rolling":
      return [...hook("pre"), { name: "roll", run: roll }, ...hook("post")];
    case "Recreate":
      return [
        ...hook("pre"),
        { name: "stop", run: stopOld },
        ...hook("mid"),
        { name: "start", run: startNew },
        ...hook("post"),
      ];
    case "Custom":
      return [customStage];
  }
}

/** Whether no process of these revisions can still be running. Pods that have ended do not count, deleted or not. */
export function haveStopped(revisions: readonly Revision[], { pods }: RolloutSituation): boolean {
  const isEmpty = ({ rc, replicas, present }: Revision) =>
    replicas === 0 && present === 0 && (rc.status?.observedGeneration ?? 0) >= (rc.metadata?.generation ?? 0);
  return revisions.every(isEmpty) && livePodsOf(revisions, pods).length === 0;
}

/** Sizes for `revisions` that add up to at most `total`. Unavailable pods go first, and then the oldest. */
export function shrink(revisions: readonly Revision[], total: number): Map<Revision, number> {
  const sizes = new Map(revisions.map((revision) => [revision, revision.replicas]));
  let excess = Math.max(0, sum(sizes.values()) - total);
  for (const floorOf of [({ available }: Revision) => available, () => 0]) {
    for (const [revision, size] of sizes) {
      const cut = Math.min(excess, size - floorOf(revision));
      sizes.set(revision, size - cut);
      excess -= cut;
    }
  }
  return sizes;
}

function roll(draft: RevisionDraft): StageOutcome {
  const { revision, others, wanted, situation, journal } = draft;
  const { strategy } = revision.spec;
  const { surge, unavailable } = rollingBounds(strategy, wanted);

  // Old pods count against the surge until they are told to stop, so room appears a step after it is made.
  const oldPods = sum(others.map(({ replicas, present }) => Math.max(replicas, present)));
  const size = Math.min(wanted, Math.max(revision.replicas, wanted + surge - oldPods));
  const oldSizes = shrink(others, Math.max(0, wanted - unavailable - revision.available));
  const changes = [...oldSizes, [revision, size] as const].filter(([{ replicas }, to]) => replicas !== to);

  if (changes.length > 0) {
    const period = strategy?.rollingParams?.updatePeriodSeconds ?? 1;
    const isThrottled = period > 1 && situation.now - (journal.scaledAt ?? 0) < period * SECOND;
    if (!isThrottled) for (const [scaled, to] of changes) draft.scale(scaled, to);
    return BUSY;
  }
  if (revision.available < revision.replicas) return { is: "blocked", by: faultOfRevision(revision, situation) };
  if (oldPods > 0) return { is: "blocked", by: faultOfShutdown(others, situation) };
  return FINISHED;
}

function stopOld(draft: RevisionDraft): StageOutcome {
  const { others, situation } = draft;
  if (haveStopped(others, situation)) return FINISHED;
  for (const other of others) draft.scale(other, 0);
  return { is: "blocked", by: faultOfShutdown(others, situation) };
}

/** One pod must become available before the rest start. */
function startNew(draft: RevisionDraft): StageOutcome {
  const { revision, wanted, situation } = draft;
  const size = Math.min(wanted, revision.available > 0 ? wanted : Math.max(revision.replicas, 1));
  if (size !== revision.replicas) {
    draft.scale(revision, size);
    return BUSY;
  }
  return revision.available < wanted ? { is: "blocked", by: faultOfRevision(revision, situation) } : FINISHED;
}
