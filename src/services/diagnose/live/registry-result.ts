import { tryParseReference } from "#core/images/reference";
import { nearest } from "#core/support/nearest";
import type { Cause, ClientCommand, Finding } from "../finding.ts";
import { nextStep } from "../next-step.ts";
import { safeText, sentence } from "../safe-text.ts";
import type { LoginResult, PullQueryReply, PullQueryResult } from "./pull-query.ts";

/** Causes that lie between a client and the registry, so another client may not meet them. */
export const CONNECTION_CAUSES: Cause[] = [
  "dns-failure",
  "registry-unreachable",
  "plain-http-registry",
  "tls-untrusted",
  "tls-expired",
  "tls-name-mismatch",
  "pull-timeout",
];

/** A node reports these causes in much the same words, but the registry can tell them apart. */
const NOT_FOUND_CAUSES: Cause[] = ["tag-not-found", "digest-not-found", "repository-not-found-or-denied"];
const CONTENT_CAUSES: Cause[] = [...NOT_FOUND_CAUSES, "blob-not-found", "platform-mismatch", "corrupt-content"];

const MASKED =
  "containerd tries an insecure registry with HTTPS and with HTTP, and reports the attempt that could not connect. So the node's error may hide the registry's answer.";

const LOGIN_NOTES: Record<LoginResult, string | undefined> = {
  none: undefined,
  unread: "No credentials were tried: the pod's pull secrets may not be read, or the pod is gone.",
  withheld: "The pod's credentials were not tried, since the registry's certificate cannot be verified from here.",
  accepted: "The registry accepts the pod's credentials.",
  refused: "The registry refuses the pod's credentials.",
};

/** Adds the registry's reply to a finding. The node's cause stays unless the registry's is more specific. */
export function applyRegistryResult(finding: Finding, answer: PullQueryResult, client: ClientCommand): Finding {
  if ("notAsked" in answer) return withNotes(finding, [`The registry was not asked: ${answer.notAsked}.`]);
  const { askedFrom, fault, login, tags, history = [], restore } = answer;
  if (fault && CONNECTION_CAUSES.includes(fault.cause)) {
    const outcome = CONNECTION_CAUSES.includes(finding.cause) ? "it fails too" : "the registry could not be asked";
    const caveat = "Its view of the network may differ from the node's.";
    return withNotes(finding, [`From ${askedFrom} ${outcome}: ${fault.summary}.`, caveat]);
  }

  const isMasked = fault !== undefined && mayMask(finding);
  const wanted = tryParseReference(finding.image ?? "")?.tag ?? "latest";
  const near = fault?.cause === "tag-not-found" && tags ? describeTags(wanted, tags) : undefined;
  const caveat = isMasked ? MASKED : caveatOn(finding, answer);
  const notes = [describeReply(answer), LOGIN_NOTES[login], near, ...history, caveat];
  const refined = withNotes(fault && overrules(answer, finding) ? withCause(finding, fault, client) : finding, notes);
  if (isMasked) return { ...refined, confidence: "likely" };
  return restore ? { ...refined, advice: "It is still in the trash, and can be brought back.", fix: restore } : refined;
}

/** Whether the node's error may come from the protocol that an insecure registry does not speak. */
export function mayMask({ cause, evidence }: Finding): boolean {
  const triedHttp = evidence.some((line) => line.includes('"http://'));
  return cause === "plain-http-registry" || (cause === "registry-unreachable" && triedHttp);
}

/** Replaces a finding's cause with a deeper one. */
export function withCause(
  finding: Finding,
  fault: NonNullable<PullQueryReply["fault"]>,
  client: ClientCommand,
): Finding {
  const { cause, summary } = fault;
  return {
    ...finding,
    cause,
    summary: sentence(summary),
    chain: [safeText(summary), ...finding.chain.slice(finding.cause === "unknown" ? 0 : 1)],
    ...nextStep(cause, { ...finding, evidence: [summary, ...finding.evidence], client }),
  };
}

function overrules({ askedFrom, fault, login }: PullQueryReply, finding: Finding): boolean {
  const { cause } = finding;
  if (!fault || fault.cause === cause) return false;
  if (mayMask(finding)) return fault.cause !== "auth-failed" || login === "none" || login === "refused";
  const saysLess = cause === "unknown" || NOT_FOUND_CAUSES.includes(cause);
  // A node may have credentials of its own, and many registries refuse a good login for a repository that is absent.
  if (fault.cause === "auth-failed") return askedFrom ? cause === "unknown" && login === "refused" : saysLess;
  return saysLess && CONTENT_CAUSES.includes(fault.cause);
}

function describeReply({ askedFrom, fault, login }: PullQueryReply): string {
  if (!fault) return `${askedFrom ? `Asked from ${askedFrom}, the` : "Berth's"} registry serves this image now.`;
  const isAnonymous = fault.cause === "auth-failed" && login === "none";
  const asked = askedFrom ? `Asked from ${askedFrom}` : "In Berth's registry";
  return `${asked}: ${fault.summary}.${isAnonymous ? " The pod has no pull secret for it." : ""}`;
}

function describeTags(wanted: string, tags: string[]): string {
  if (tags.length === 0) return "The repository has no tags.";
  return `The repository exists. Its nearest tags are ${nearest(wanted, tags).join(", ")}.`;
}

function caveatOn({ cause }: Finding, { askedFrom, fault }: PullQueryReply): string | undefined {
  if (CONNECTION_CAUSES.includes(cause)) {
    return `So the registry is up. The node's view of the network differs from that of ${askedFrom ?? "the server"}: it has its own resolver, routes, proxy and trusted authorities.`;
  }
  if (cause === "unknown" && askedFrom) return "The node's view of the network may differ, and it may use a mirror.";
  if (fault || !CONTENT_CAUSES.includes(cause)) return undefined;
  return "If it was pushed since, the node gets it at its next try. If not, the node's view may differ: look for a mirror.";
}

function withNotes(finding: Finding, notes: (string | undefined)[]): Finding {
  return { ...finding, notes: [...finding.notes, ...notes.flatMap((note) => (note ? safeText(note) : []))] };
}
