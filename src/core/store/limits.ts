import { StatusError } from "#core/kinds/status";

// The code that adds a row checks the project's limits, in the same transaction. Writers take turns, so none can pass
// a limit, whatever its route and its replica.

/** The most that a ResourceQuota or a LimitRange allows of one resource. */
export interface Limit {
  /** The name of the ResourceQuota or the LimitRange. */
  source: string;
  /** The resource, as it is written there. */
  resource: string;
  amount: number;
}

/** The lowest limit on each resource of a project. */
export interface ProjectLimits {
  projectUid: string;
  quotas: ReadonlyMap<string, Limit>;
  ranges: ReadonlyMap<string, Limit>;
}

/** Gives nothing for a project that has no limit. It must not wait, since transactions call it. */
export type LimitsOf = (project: string) => ProjectLimits | undefined;

/** A write that a quota or a limit range refuses. */
export class LimitExceeded extends StatusError {
  constructor(subject: string, why: string) {
    super("Forbidden", `${subject} is forbidden: ${why}`);
  }
}

/** The name in a ResourceQuota for the number of objects of a resource, such as `routes.route.openshift.io`. */
export function countName(resource: string): string {
  return `count/${resource}`;
}

/** Refuses an addition that does not fit, in the words of Kubernetes. */
export function checkQuota(
  { source, resource, amount }: Limit,
  { subject, used, requested }: { subject: string; used: number; requested: number },
  format: (amount: number) => string = String,
): void {
  if (requested === 0 || used + requested <= amount) return;
  const figures = Object.entries({ requested, used, limited: amount });
  const text = figures.map(([name, figure]) => `${name}: ${resource}=${format(figure)}`).join(", ");
  throw new LimitExceeded(subject, `exceeded quota: ${source}, ${text}`);
}
