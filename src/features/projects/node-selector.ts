import type { Namespace, Pod } from "kubernetes-types/core/v1.js";
import { StatusError } from "#core/kinds/status";
import { labels } from "#runtime/api/schema";

export const NODE_SELECTOR = "openshift.io/node-selector";
export const NODE_SELECTOR_RULE = "must be labels such as tier=gold,zone=east";

/** The labels of a selector, or nothing if it is not a list of `key=value`. */
export function parseNodeSelector(text: string): Record<string, string> | undefined {
  const pairs = text.trim() === "" ? [] : text.split(",").map((pair) => pair.split("=").map((part) => part.trim()));
  return pairs.every((pair) => pair.length === 2) ? labels.safeParse(Object.fromEntries(pairs)).data : undefined;
}

/** A new pod, kept to the nodes that its project may use. It may narrow those further. */
export function withProjectNodeSelector(pod: Pod, namespace: Namespace | undefined): Pod {
  const text = namespace?.metadata?.annotations?.[NODE_SELECTOR];
  if (!text?.trim() || !pod.spec) return pod;
  const required = parseNodeSelector(text);
  if (!required) throw new StatusError("Forbidden", `the project's annotation ${NODE_SELECTOR} ${NODE_SELECTOR_RULE}`);
  const nodeSelector = { ...required, ...pod.spec.nodeSelector };
  if (Object.entries(required).some(([key, value]) => nodeSelector[key] !== value)) {
    throw new StatusError(
      "Forbidden",
      `pod node label selector conflicts with its project node label selector: ${text}`,
    );
  }
  return { ...pod, spec: { ...pod.spec, nodeSelector } };
}
