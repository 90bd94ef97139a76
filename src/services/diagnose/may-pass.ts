import { classifyMessage } from "./classify.ts";
import { type Cause, REFUSALS } from "./finding.ts";
import { MAYBE_WRONG_SCHEME } from "./rules/pull.ts";

const PASSING: Cause[] = ["registry-unreachable", "registry-error", "rate-limited", "pull-timeout"];

/** Whether a pull that failed so may succeed with nothing changed. In doubt it may not, so that nobody waits for ever. */
export function mayPass(message: string): boolean {
  const { cause = "unknown", says } = classifyMessage(message, { pulling: true }) ?? {};
  if (says === MAYBE_WRONG_SCHEME.says) return false;
  if (cause === "dns-failure") return !message.includes("no such host");
  // A download that was cut off reads like a damaged layer.
  return PASSING.includes(cause) || /\bEOF\b/.test(message);
}

/** Whether a registry turned a pull down for want of a login or a right. */
export function isRefusal(message: string): boolean {
  return REFUSALS.includes(classifyMessage(message, { pulling: true })?.cause ?? "unknown");
}
