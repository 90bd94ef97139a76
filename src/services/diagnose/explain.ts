import { uniqueBy } from "#core/support/collections";
import { type Client, type Finding, isImageCause, type ObjectName, uniqueNames } from "./finding.ts";
import { imageKey } from "./image-names.ts";
import type { Fault, Ledger, Story } from "./ledger.ts";
import { nextStep } from "./next-step.ts";
import { notesOn } from "./notes.ts";
import { hasPassed } from "./rules/rule.ts";
import { excerpt, safeText } from "./safe-text.ts";
import { storiesOf } from "./stories.ts";

const MAX_EVIDENCE = 4;

/** At least one finding, the best founded first. With nothing wrong in sight it is `healthy` or `unknown`. */
export function findingsOf(ledger: Ledger): [Finding, ...Finding[]] {
  const client = ledger.hints("openshift").length > 0 ? "oc" : "kubectl";
  const [first = withoutFault(ledger, client), ...others] = storiesOf(ledger).map((story) =>
    findingOf(story, ledger, client),
  );
  return [first, ...others];
}

function findingOf(story: Story, ledger: Ledger, client: Client): Finding {
  const { cause, roots, symptoms, elsewhere } = story;
  const faults = [...roots, ...symptoms];
  const isAboutImage = isImageCause(cause) || roots[0].stage === "pull";
  const image = isAboutImage && story.image ? safeText(story.image) : null;
  // That a pod is not ready adds nothing once more is known.
  const telling = symptoms.filter(({ cause, stage }) => cause !== "unknown" || stage === "pull");
  const distinct = uniqueBy([...roots, ...telling], ({ says }) => says);
  const evidence = [...new Set(distinct.slice(0, MAX_EVIDENCE).map(({ text, at }) => excerpt(text, at)))];
  const affected = objectsOf(faults);
  return {
    cause,
    image,
    confidence: story.likely || cause === "unknown" ? "likely" : "certain",
    summary: summaryOf(story),
    chain: chainOf(story, distinct),
    evidence,
    notes: notesOn(story, ledger).map(safeText),
    ...nextStep(cause, { image, affected, evidence, elsewhere, client }),
    affected,
  };
}

function summaryOf({ cause, says, roots: [root] }: Story): string {
  if (cause === "sandbox-image") return `The sandbox image cannot be pulled${root.symptom ? "" : `: ${says}`}.`;
  const sentence = says.charAt(0).toUpperCase() + says.slice(1);
  return cause === "unknown" && root.symptom ? `${sentence}, and the input does not say why.` : `${sentence}.`;
}

function chainOf({ cause, says }: Story, faults: Fault[]): string[] {
  const links = faults.map((fault) => fault.says);
  if (cause !== "sandbox-image") return [...new Set([says, ...links])];
  const reasons = faults.filter(({ symptom }) => !symptom).map((fault) => fault.says);
  const effects = faults.filter(({ stage }) => stage === "rollout" || stage === "recycle").map((fault) => fault.says);
  return [...reasons, "the sandbox (pause) image cannot be pulled", "no pod can start on the node", ...effects];
}

function objectsOf(seen: { object?: ObjectName }[]): ObjectName[] {
  const objects = seen.flatMap(({ object }) => (object?.name ? object : []));
  const qualified = new Set(objects.flatMap(({ name, namespace }) => (namespace ? name : [])));
  const fullest = objects.filter(({ name, namespace }) => namespace || !qualified.has(name));
  return uniqueNames(fullest).map(({ kind, name, namespace }) => ({
    kind: safeText(kind),
    name: safeText(name),
    ...(namespace && { namespace: safeText(namespace) }),
  }));
}

function withoutFault(ledger: Ledger, client: Client): Finding {
  const { faults, progress } = ledger;
  const isReady = progress.some(({ passed }) => passed === "run");
  const pulled = new Set(progress.flatMap(({ passed, image }) => (passed === "pull" && image ? imageKey(image) : [])));
  const underWay = isReady ? undefined : progress.findLast(({ image }) => image && !pulled.has(imageKey(image)));
  const successes = progress.filter(({ passed }) => hasPassed(passed, faults.length > 0 ? "pull" : "create"));
  const isHealthy = successes.length > 0 && !underWay && !ledger.overflowed;
  const shown = isHealthy ? successes : underWay ? [underWay] : progress;
  const cause = isHealthy ? "healthy" : "unknown";
  const affected = objectsOf(shown);
  const past = uniqueBy(faults, ({ says }) => says).filter(({ symptom }) => !symptom);
  return {
    cause,
    image: underWay?.image ? safeText(underWay.image) : null,
    confidence: isHealthy && isReady ? "certain" : "likely",
    summary: isHealthy
      ? `Nothing is failing${faults.length > 0 ? ": the errors shown are past or harmless" : ""}.`
      : `The input shows ${underWay ? "a pull that has not ended, and " : ""}no error that would keep a pod from starting.`,
    chain: [],
    evidence: shown.slice(-2).map(({ text }) => excerpt(text)),
    notes: past.map(({ says }) => `Past or harmless: ${says}.`),
    ...nextStep(cause, { affected, client }),
    affected,
  };
}
