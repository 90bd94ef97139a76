import { qualifiedName, type ResourceType } from "../../kube/objects.ts";
import { messageOf } from "../../support/errors.ts";

/** Something that could hold an image, and could not be seen. What it held when it was last seen stays held. */
export interface BlindSpot {
  /** A qualified resource, an API group, or `WHOLE_CLUSTER`. */
  name: string;
  group?: string;
  problem: string;
}

export const WHOLE_CLUSTER = "cluster";
const MAX_NAMED = 10;

/** None, if `look` succeeds. */
export async function blindSpotsOf(type: ResourceType, look: () => Promise<void>): Promise<BlindSpot[]> {
  const name = qualifiedName(type);
  return look().then(
    () => [],
    (error: unknown) => [{ name, group: type.group, problem: `cannot list ${name}: ${messageOf(error)}` }],
  );
}

export function isExcused({ name, group }: BlindSpot, ignored: readonly string[]): boolean {
  return ignored.some((entry) => entry === name || entry === group);
}

export function describeBlindSpots(spots: BlindSpot[]): string {
  const named = spots.slice(0, MAX_NAMED);
  const more = spots.length > named.length ? [`and ${spots.length - named.length} more`] : [];
  const advice = `to go on regardless, add ${named.map(({ name }) => name).join(", ")} to retention.ignore`;
  return [...named.map(({ problem }) => problem), ...more, advice].join("; ");
}
