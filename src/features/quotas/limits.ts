import type { LimitRange, ResourceQuota } from "kubernetes-types/core/v1.js";
import { IMAGE_SIZE, STREAM_IMAGES, STREAM_REFERENCES, TAG_COUNT } from "#core/images/stream-limits";
import { streamTable } from "#core/images/streams";
import { keyOf } from "#core/kinds/objects";
import { parseQuantity } from "#core/kinds/quantity";
import { countName, type Limit } from "#core/store/limits";

/** Other names of a resource in a ResourceQuota. */
const SYNONYMS = new Map([
  ["openshift.io/imagestreams", countName(streamTable.resource)],
  [countName("imagetags.image.openshift.io"), TAG_COUNT],
]);

/** What each of OpenShift's types of limit can have a maximum for. */
const RANGES = new Map([
  ["openshift.io/Image", [IMAGE_SIZE]],
  ["openshift.io/ImageStream", [STREAM_IMAGES, STREAM_REFERENCES]],
]);

export function canonicalName(resource: string): string {
  return SYNONYMS.get(resource) ?? resource;
}

/** A quota's limits. One with a scope is about pods or claims, and covers nothing of Berth's. */
export function quotaLimits(quota: ResourceQuota): Limit[] {
  const { hard = {}, scopes, scopeSelector } = quota.spec ?? {};
  return scopes?.length || scopeSelector?.matchExpressions?.length ? [] : limitsIn(keyOf(quota).name, hard);
}

export function rangeLimits(range: LimitRange): Limit[] {
  return (range.spec?.limits ?? []).flatMap(({ type, max = {} }) =>
    limitsIn(keyOf(range).name, max).filter(({ resource }) => RANGES.get(type)?.includes(resource)),
  );
}

/** The lowest limit on each resource. */
export function lowest(limits: Limit[]): Map<string, Limit> {
  const descending = limits.toSorted((a, b) => b.amount - a.amount);
  return new Map(descending.map((limit) => [canonicalName(limit.resource), limit]));
}

function limitsIn(source: string, amounts: Record<string, string>): Limit[] {
  return Object.entries(amounts).map(([resource, amount]) => ({ source, resource, amount: parseQuantity(amount) }));
}
