import type { KubeObject } from "#core/kinds/objects";
import { groupBy } from "#core/support/collections";

/** One revision of a DeploymentConfig or a Deployment, or one build of a BuildConfig. */
export interface PrunableRevision {
  object: KubeObject;
  /** The UID of its owner, unless it is an orphan. */
  owner: string | undefined;
  version: number;
  phase: string;
  createdAt: number;
  hasPods: boolean;
}

/** Which old revisions to keep, as the flags of `oc adm prune deployments` say it. */
export interface RevisionPolicy {
  keepYoungerThanMs: number;
  keepComplete: number;
  keepFailed: number;
  orphans: boolean;
  /** The latest revision and the last good one count like any other. */
  evenLatest?: boolean;
}

/** Whether one revision is removed, and why. */
export interface RevisionDecision {
  revision: PrunableRevision;
  remove: boolean;
  reason: string;
}

/** As `oc adm prune deployments` decides, except that an owner keeps its latest revision and its last good one. */
export function planRevisionPrune(
  revisions: PrunableRevision[],
  policy: RevisionPolicy,
  now: number,
): RevisionDecision[] {
  return [...groupBy(revisions, ({ owner }) => owner).values()].flatMap((siblings) => {
    const newestFirst = siblings.toSorted((a, b) => b.version - a.version);
    const lastGood = newestFirst.find(({ phase }) => phase === "Complete");
    const counted = { complete: 0, failed: 0 };
    return newestFirst.map((revision): RevisionDecision => {
      const keep = (reason: string) => ({ revision, remove: false, reason });
      const remove = (reason: string) => ({ revision, remove: true, reason });
      if (revision.hasPods) return keep("it has pods");
      if (revision.phase !== "Complete" && revision.phase !== "Failed") return keep("it has not ended");
      if (now - revision.createdAt < policy.keepYoungerThanMs) return keep("it is too young");
      if (!revision.owner) return policy.orphans ? remove("its owner is gone") : keep("it is an orphan; see --orphans");

      const [end, most] =
        revision.phase === "Complete"
          ? (["complete", policy.keepComplete] as const)
          : (["failed", policy.keepFailed] as const);
      if (++counted[end] <= most) return keep(`it is one of the newest ${most} ${end}`);
      if (revision === newestFirst[0] && !policy.evenLatest) return keep("it is the latest");
      if (revision === lastGood && !policy.evenLatest) return keep("it is the last that rolled out");
      return remove(`it is not one of the newest ${most} ${end}`);
    });
  });
}
