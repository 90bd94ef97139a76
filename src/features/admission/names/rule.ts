import { formatReference, type ImageReference, parseReference, tryParseReference } from "#core/images/reference";
import type { ShortNames } from "#core/images/registry-names";
import { nearest } from "#core/support/nearest";
import { locate } from "#runtime/registry-client/client";
import type { NameResolution, NameStep } from "./schema.ts";

/** What one registry or image stream says of an image. */
export type ImageLookup =
  | { is: "found"; image: string }
  | { is: "no-tag"; tags: string[] }
  | { is: "no-repository" }
  /** A refusal, an outage, or a reply that says neither yes nor no. */
  | { is: "unknown"; why: string };

/** Where one project's short names are looked up, and their owners remembered. */
export interface NameSources {
  /** Undefined if no image stream of the project answers to the name. */
  stream(reference: ImageReference): Promise<ImageLookup | undefined>;
  /** With `isOwner`, the answer does not decide whose the name is, so it is not worth a long wait. */
  registry(reference: ImageReference, isOwner: boolean): Promise<ImageLookup>;
  recall(path: string): Promise<string | undefined>;
  remember(path: string, registry: string): Promise<void>;
}

const LISTED_TAGS = 10;

/** The one rule for a name with no registry: a stream, then an alias, then the first registry with the repository. */
export async function resolveShortName(
  reference: ImageReference,
  shortNames: ShortNames,
  sources: NameSources,
): Promise<NameResolution> {
  const inStream = await sources.stream(reference);
  if (!inStream) {
    const skipped = skippedStep("stream", reference.path, "no image stream of the project resolves it");
    return resolveInRegistries([skipped], reference, shortNames, sources);
  }
  const resolution = conclude([], "stream", reference, inStream);
  // A tag with `reference: true` gives its name as it was written, which may be short too.
  const given = tryParseReference(resolution.image ?? "");
  return given && !given.registry ? resolveInRegistries(resolution.steps, given, shortNames, sources) : resolution;
}

async function resolveInRegistries(
  steps: NameStep[],
  reference: ImageReference,
  { search, aliases }: ShortNames,
  sources: NameSources,
): Promise<NameResolution> {
  const { path, tag, digest } = reference;
  const skip = (source: NameStep["source"], message: string) => steps.push(skippedStep(source, path, message));
  const on = (registry: string) => ({ registry, path: locate({ registry, path }).repository, tag, digest });

  if (Object.hasOwn(aliases, path)) {
    const target = { ...parseReference(aliases[path] ?? ""), tag, digest };
    return conclude(steps, "alias", target, await sources.registry(target, true));
  }
  skip("alias", "shortNames.aliases does not have it");
  if (search.length === 0) {
    skip("search", "shortNames.search is empty, so each node's runtime decides");
    return { image: formatReference(reference), missing: false, steps };
  }

  const owner = await sources.recall(path);
  if (owner && search.includes(owner)) {
    return conclude(steps, "remembered", on(owner), await sources.registry(on(owner), true));
  }
  for (const registry of search) {
    const finding = await sources.registry(on(registry), false);
    if (finding.is === "no-repository") {
      steps.push(stepOf("search", on(registry), finding));
      continue;
    }
    if (finding.is !== "unknown") await sources.remember(path, registry);
    return conclude(steps, "search", on(registry), finding);
  }
  const problem = `none of the registries in shortNames.search has the repository ${path}: ${search.join(", ")}`;
  return { problem, missing: true, steps };
}

/** Ends the search at the place that owns the name, or may own it. */
export function conclude(
  earlier: NameStep[],
  source: NameStep["source"],
  tried: ImageReference,
  finding: ImageLookup,
): NameResolution {
  const step = stepOf(source, tried, finding);
  const steps = [...earlier, step];
  if (finding.is === "found") return { image: finding.image, missing: false, steps };
  if (finding.is !== "unknown") {
    const isAbandoned = source === "remembered" && finding.is === "no-repository";
    const advice = isAbandoned
      ? `. It once did; "berth resolve --forget ${tried.path}" lets the search start over`
      : "";
    return { problem: `${step.message}${advice}`, missing: true, steps };
  }
  if (source !== "search") return { image: step.name, problem: step.message, missing: false, steps };
  const problem = `${step.message}. No later registry was asked, since a stranger may own the name there`;
  return { problem, missing: false, steps };
}

function skippedStep(source: NameStep["source"], name: string, message: string): NameStep {
  return { source, name, outcome: "skipped", message };
}

function stepOf(source: NameStep["source"], tried: ImageReference, finding: ImageLookup): NameStep {
  const repository = formatReference({ registry: tried.registry, path: tried.path });
  const subject = source === "stream" ? `the image stream ${repository}` : repository;
  return { source, name: formatReference(tried), outcome: finding.is, message: describe(subject, tried, finding) };
}

function describe(subject: string, { registry, path, tag = "latest", digest }: ImageReference, finding: ImageLookup) {
  switch (finding.is) {
    case "found":
      return `${subject} has it`;
    case "no-repository":
      return `${registry} has no repository ${path}`;
    case "unknown":
      return `cannot tell whether ${subject} has it: ${finding.why}`;
    case "no-tag": {
      if (digest) return `${subject} has no image ${digest}`;
      const tags = nearest(tag, finding.tags, LISTED_TAGS);
      return `${subject} has no tag ${tag}${tags.length > 0 ? `. The nearest tags are: ${tags.join(", ")}` : ""}`;
    }
  }
}
