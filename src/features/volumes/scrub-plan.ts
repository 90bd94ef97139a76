import type { NodeSelectorTerm, PersistentVolume, Pod } from "kubernetes-types/core/v1.js";
import { MINUTE } from "#core/support/duration";

/** How long a scrub pod may take to start, and how long a failed one stays before it is replaced. */
export const SCRUB_TIMEOUT_MS = 2 * MINUTE;
const BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller";

/** One scrub that a volume needs: on a node, or with no node wherever the scheduler likes. */
export interface Scrub {
  node?: string;
  pod?: Pod;
}

export function needsRecycling(volume: PersistentVolume | undefined): boolean {
  const { metadata, spec, status } = volume ?? {};
  const isReleased = Boolean(spec?.claimRef?.uid) && ["Released", "Failed"].includes(status?.phase ?? "");
  const canBeScrubbed = Boolean(spec?.hostPath ?? spec?.nfs) && !metadata?.deletionTimestamp;
  return isReleased && canBeScrubbed && spec?.persistentVolumeReclaimPolicy === "Recycle";
}

export function isClean(scrubs: Scrub[]): boolean {
  return scrubs.length > 0 && scrubs.every(({ pod }) => pod?.status?.phase === "Succeeded");
}

export function isOverdue({ metadata }: Pod, now: number): boolean {
  return now - Date.parse(metadata?.creationTimestamp ?? "") >= SCRUB_TIMEOUT_MS;
}

/** Why the volume cannot be called clean, once that is more than a matter of waiting. */
export function failureOf(scrubs: Scrub[], now: number): string | undefined {
  if (scrubs.length === 0) return "no node matches the volume's node affinity";
  for (const { pod } of scrubs) {
    const { phase, message, containerStatuses } = pod?.status ?? {};
    const state = containerStatuses?.[0]?.state;
    const cause = (message ?? state?.terminated?.message ?? state?.waiting?.message)?.trim();
    const where = `on ${pod?.spec?.nodeName ?? "no node"}`;
    if (phase === "Failed") return `${where}, ${cause ?? "the scrub failed"}`;
    if (pod && phase === "Pending" && isOverdue(pod, now))
      return `${where}, the scrub has not started: ${cause ?? "see its pod"}`;
  }
  return undefined;
}

/** The volume, free for another claim. One that its owner reserved for a claim's name stays reserved. */
export function unbound({ metadata, spec, ...rest }: PersistentVolume): PersistentVolume {
  const { [BOUND_BY_CONTROLLER]: wasAutomatic, ...annotations } = metadata?.annotations ?? {};
  const claimRef = wasAutomatic ? undefined : { ...spec?.claimRef, uid: undefined, resourceVersion: undefined };
  return { ...rest, metadata: { ...metadata, annotations }, spec: { ...spec, claimRef } };
}

const SELECTORS: Record<string, (key: string, values: string[]) => string> = {
  In: (key, values) => `${key} in (${values})`,
  NotIn: (key, values) => `${key} notin (${values})`,
  Exists: (key) => key,
  DoesNotExist: (key) => `!${key}`,
  Gt: (key, [value]) => `${key}>${value}`,
  Lt: (key, [value]) => `${key}<${value}`,
};

/** A term of a node affinity as the selectors of a list, so that the API server does the matching. */
export function selectorsOf({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm) {
  return {
    labelSelector: matchExpressions.map(({ key, operator, values = [] }) => SELECTORS[operator]?.(key, values)).join(),
    fieldSelector: matchFields
      .map(({ key, operator, values }) => `${key}${operator === "In" ? "=" : "!="}${values}`)
      .join(),
  };
}
