import type { NodeSelectorRequirement, Pod } from "kubernetes-types/core/v1.js";
import { SECOND } from "../support/duration.ts";

export type ScrubOutcome =
  | { phase: "Succeeded" }
  | { phase: "Failed"; message: string }
  | { phase: "Pending"; start: string[]; timeLeftMs: number };

/** How a recycling stands, given the nodes that may hold the volume's files and the scrub pods so far. */
export function judgeScrubs(recycler: Pod, nodes: string[], scrubs: Pod[], now: number): ScrubOutcome {
  if (nodes.length === 0) return { phase: "Failed", message: "no node matches the volume's node affinity" };
  const scrubOn = (node: string) => scrubs.find(({ spec }) => spec?.nodeName === node);
  for (const node of nodes) {
    const { status } = scrubOn(node) ?? {};
    if (status?.phase === "Failed")
      return { phase: "Failed", message: `on ${node}, ${causeIn(status) ?? "the scrub failed"}` };
  }
  const [unfinished] = nodes.filter((node) => scrubOn(node)?.status?.phase !== "Succeeded");
  if (unfinished === undefined) return { phase: "Succeeded" };

  const seconds = recycler.spec?.activeDeadlineSeconds ?? 60;
  const timeLeftMs = Date.parse(recycler.metadata?.creationTimestamp ?? "") + seconds * SECOND - now;
  if (timeLeftMs > 0) return { phase: "Pending", start: nodes.filter((node) => !scrubOn(node)), timeLeftMs };
  const status = scrubOn(unfinished)?.status;
  const cause = causeIn(status) ?? (status?.phase === "Running" ? "it was still at work" : "it never started");
  return { phase: "Failed", message: `the scrub on ${unfinished} did not finish in ${seconds} s: ${cause}` };
}

function causeIn(status: Pod["status"]): string | undefined {
  const state = status?.containerStatuses?.[0]?.state;
  return (status?.message ?? state?.terminated?.message ?? state?.waiting?.message)?.trim();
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
export function selectorsOf(term: {
  matchExpressions?: NodeSelectorRequirement[];
  matchFields?: NodeSelectorRequirement[];
}): {
  labelSelector: string;
  fieldSelector: string;
} {
  const { matchExpressions = [], matchFields = [] } = term;
  return {
    labelSelector: matchExpressions.map(({ key, operator, values = [] }) => SELECTORS[operator]?.(key, values)).join(),
    fieldSelector: matchFields
      .map(({ key, operator, values }) => `${key}${operator === "In" ? "=" : "!="}${values}`)
      .join(),
  };
}
