import { classifyMessage } from "./classify.ts";
import { type Cause, REFUSALS } from "./finding.ts";
import { MAYBE_WRONG_SCHEME } from "./rules/pull.ts";

const TRANSIENT_CAUSES: Cause[] = ["registry-unreachable", "registry-error", "rate-limited", "pull-timeout"];

/** Whether a retry may fix the pull that failed with this message. False in doubt, so that nobody waits for ever. */
export function mayPass(message: string): boolean {
  const { cause = "unknown", says } = classifyMessage(message, { pulling: true }) ?? {};
  if (says === MAYBE_WRONG_SCHEME.says) return false;
  if (cause === "dns-failure") return !message.includes("no such host");
  // A download that was cut off reads like a damaged layer.
  return TRANSIENT_CAUSES.includes(cause) || /\bEOF\b/.test(message);
}

/** Whether a registry refused a pull for lack of credentials or permission. */
export function isRefusal(message: string): boolean {
  return REFUSALS.includes(classifyMessage(message, { pulling: true })?.cause ?? "unknown");
}
