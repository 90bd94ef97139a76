import { qualifiedName, type ResourceType } from "#core/kinds/objects";
import { messageOf } from "#core/support/errors";

/** Something that could hold an image, and could not be listed. What it held when it was last listed stays held. */
export interface FailedList {
  /** A qualified resource, an API group, or `WHOLE_CLUSTER`. */
  name: string;
  group?: string;
  /** Set if it is in a further cluster. */
  cluster?: string;
  problem: string;
}

export const WHOLE_CLUSTER = "cluster";
const MAX_NAMED = 10;

/** None, if `list` succeeds. */
export async function failuresOf(type: ResourceType, list: () => Promise<unknown>): Promise<FailedList[]> {
  const name = qualifiedName(type);
  return list().then(
    () => [],
    (error: unknown) => [{ name, group: type.group, problem: `cannot list ${name}: ${messageOf(error)}` }],
  );
}

export function unreachableCluster(error: unknown): FailedList {
  return { name: WHOLE_CLUSTER, problem: `cannot see the cluster: ${messageOf(error)}` };
}

/** The entries of `retention.ignore` that would excuse it, narrowest first. */
function excusesFor({ name, group, cluster }: FailedList): string[] {
  const parts = group ? [name, group] : [name];
  if (!cluster) return parts;
  const whole = `${WHOLE_CLUSTER}/${cluster}`;
  return name === WHOLE_CLUSTER ? [whole] : [...parts.map((part) => `${whole}/${part}`), whole];
}

export function isExcused(failure: FailedList, ignored: readonly string[]): boolean {
  return excusesFor(failure).some((entry) => ignored.includes(entry));
}

export function describeFailures(failures: FailedList[]): string {
  const named = failures.slice(0, MAX_NAMED);
  const more = failures.length > named.length ? [`and ${failures.length - named.length} more`] : [];
  const advice = `to go on regardless, add ${named.map((one) => excusesFor(one)[0]).join(", ")} to retention.ignore`;
  const problems = named.map(({ cluster, problem }) => (cluster ? `cluster ${cluster}: ${problem}` : problem));
  return [...problems, ...more, advice].join("; ");
}
