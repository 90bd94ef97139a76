import type { Cause } from "./finding.ts";
import { ABOUT_CREATING, ROUTINE } from "./rules/facts.ts";
import { MISSING_PULL_SECRET, POD_RULES } from "./rules/pod.ts";
import { ABOUT_A_PULL, PULL_RULES } from "./rules/pull.ts";
import { anyOf, type PodRule, type Rule, type Stage } from "./rules/rule.ts";

/** What one message means, taken alone. */
export interface Verdict {
  cause: Cause;
  /** The meaning, as a clause in plain words. */
  says: string;
  stage: Stage;
  /** The visible end of something deeper. */
  symptom: boolean;
  likely: boolean;
  /** Where in the message the deciding words are. */
  at: number;
}

export interface MessageContext {
  /** The image whose pull failed, when the caller knows that one did. */
  image?: string;
  /** Whether the message is about a pull. By default its own words decide. */
  pulling?: boolean;
}

/** Patterns are tried on no more than this, which bounds the time that one message can take. */
export const MAX_MESSAGE_LENGTH = 8192;

const aboutAPull = anyOf(ABOUT_A_PULL);
const aboutCreating = anyOf(ABOUT_CREATING);
const routine = new RegExp(anyOf(ROUTINE), "gi");
const matchPull = matcher(PULL_RULES);
const matchDistinctPull = matcher(PULL_RULES.filter(({ generic }) => !generic));
const matchMissingSecret = matcher([MISSING_PULL_SECRET]);
const matchPod = matcher(POD_RULES);

/** The meaning of one error from a kubelet, a scheduler, a runtime or a registry, if it has a known one. */
export function classifyMessage(message: string, { image, pulling }: MessageContext = {}): Verdict | undefined {
  const spaced = message.slice(0, MAX_MESSAGE_LENGTH).replace(/\s{2,}|[^\S ]/g, " ");
  // Blanked out, not cut, so that a verdict's place is still a place in the message.
  const line = spaced.replace(routine, (words) => "~".repeat(words.length));
  const isPull = pulling ?? (image !== undefined || aboutAPull.test(line));
  const verdict = isPull ? classifyPull(line) : classifyOther(line);
  if (verdict?.cause !== "tag-not-found") return verdict;
  return forImage(verdict, image ?? (/(?:@|manifests?[ /]|revision=)sha256:/.test(line) ? "@" : undefined));
}

/** Registries have the same words for a missing tag and a missing digest, so the image's name decides. */
export function forImage(verdict: Verdict, image: string | undefined): Verdict {
  if (verdict.cause !== "tag-not-found" || !image?.includes("@")) return verdict;
  return { ...verdict, cause: "digest-not-found", says: "the registry has no manifest with that digest" };
}

function classifyOther(line: string): Verdict | undefined {
  const verdict = matchPod(line);
  return verdict && verdict.cause !== "unknown" ? verdict : (matchDistinctPull(line) ?? verdict);
}

function classifyPull(line: string): Verdict | undefined {
  const verdict =
    matchMissingSecret(line) ?? matchMirrors(line) ?? matchSearch(line) ?? matchPull(line) ?? matchPod(line);
  if (verdict?.stage !== "pull") return verdict;
  if (!verdict.symptom) return aboutCreating.test(line) ? { ...verdict, stage: "create" } : verdict;
  // The reason may be there after all, with a line break in the middle of a word.
  return matchPull(line.replaceAll(" ", "")) ?? verdict;
}

/** A node with mirrors is often meant not to reach the source, and then the mirror's error is the one that matters. */
function matchMirrors(line: string): Verdict | undefined {
  const start = line.indexOf("Mirrors also failed");
  const end = line.indexOf("]): ", start);
  if (start < 0 || end < 0) return undefined;
  const [mirror, source] = [matchPull(line.slice(0, end)), matchPull(line.slice(end))];
  if (!source || source.cause === "dns-failure" || source.cause === "registry-unreachable") return mirror;
  return mirror && source.cause === "auth-failed" ? mirror : { ...source, at: source.at + end };
}

/** A short name is tried at several registries. Most such names mean Docker Hub, and the others are bound to fail. */
function matchSearch(line: string): Verdict | undefined {
  if (!line.includes("errors occurred while pulling")) return undefined;
  const attempt = line.split(" * ").find((one) => one.includes("docker.io"));
  if (!attempt) return undefined;
  const verdict = matchPull(attempt);
  return verdict && { ...verdict, at: verdict.at + line.indexOf(attempt) };
}

function matcher(rules: (Rule & Partial<PodRule>)[]): (line: string) => Verdict | undefined {
  const compiled = rules.map((rule) => ({ rule, when: anyOf(rule.when), unless: rule.unless && anyOf(rule.unless) }));
  return (line) => {
    for (const { rule, when, unless } of compiled) {
      const at = line.search(when);
      if (at < 0 || unless?.test(line)) continue;
      const { cause, says, stage = "pull", symptom = false, likely = false } = rule;
      return { cause, says, stage, symptom, likely, at };
    }
    return undefined;
  };
}
