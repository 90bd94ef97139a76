import { keyOf } from "#core/kinds/objects";
import { groupBy } from "#core/support/collections";
import { sh } from "#core/support/shell";
import { type Finding, isVague, uniqueNames } from "../finding.ts";
import { diagnoseObjects } from "../index.ts";
import { forWorkload, nextStep } from "../next-step.ts";
import { excerpt, safeText, sentence } from "../safe-text.ts";
import { argumentFor, type Dossier, nameOf, type Remark } from "./dossier.ts";

/** The causes that the objects of a dossier show, each with the object that was asked about among those affected. */
export function conclude(dossier: Dossier): Finding[] {
  if (dossier.isEmpty) return [];
  const { remarks } = dossier;
  const read = diagnoseObjects(dossier.objects).filter(({ chain }) => chain.length > 0);
  const symptoms = remarks.filter(({ symptom }) => symptom);
  const found = [
    ...remarks.filter(({ symptom }) => !symptom).map((remark) => findingOf(remark, dossier)),
    ...withoutEchoes(read.filter(isTelling)),
  ];
  if (found.length === 0) found.push(bestGuess(read, symptoms, dossier));
  return found.map((finding) => placed(withSymptoms(finding, symptoms), dossier));
}

/** A failed pull or a quota is worth telling, though no cause has a code for it. */
function isTelling({ cause, image, summary }: Finding): boolean {
  return !isVague(cause) || image !== null || (cause === "unknown" && !summary.includes("does not say"));
}

/** A claim or an owner often repeats, in other words, what a pod says. */
function withoutEchoes(findings: Finding[]): Finding[] {
  return [...groupBy(findings, ({ cause, image }) => `${cause} ${image}`).values()].map((group) => ({
    ...(group[0] as Finding),
    evidence: [...new Set(group.flatMap(({ evidence }) => evidence))],
    affected: uniqueNames(group.flatMap(({ affected }) => affected)),
  }));
}

/** Where no message names a cause, the deepest thing that was seen. */
function bestGuess(read: Finding[], [deepest, ...others]: Remark[], dossier: Dossier): Finding {
  const remark =
    deepest?.cause === "unknown" ? (others.find(({ cause }) => cause === "crash-loop") ?? deepest) : deepest;
  // That a service has no pod only follows from a rollout that failed.
  if (remark && (remark.cause !== "no-endpoints" || read.length === 0)) return findingOf(remark, dossier);
  return read[0] ?? unexplained(dossier);
}

function findingOf({ about, cause, says, image = null, evidence, advice, fix }: Remark, dossier: Dossier): Finding {
  const affected = [nameOf(about)];
  const step = nextStep(cause, { image, affected, evidence, client: dossier.client });
  const describe = sh`${dossier.clientFor(about)} describe ${argumentFor(about)}`;
  return {
    cause,
    image: image && safeText(image),
    confidence: cause === "unknown" ? "likely" : "certain",
    summary: sentence(says),
    chain: [safeText(says)],
    evidence: evidence.map((line) => excerpt(line)),
    notes: [],
    advice: advice ?? (cause === "unknown" ? "See what else it says of itself." : step.advice),
    fix: safeText(fix ?? "") || (cause === "unknown" ? describe : step.fix),
    affected,
  };
}

function unexplained(dossier: Dossier): Finding {
  const about = dossier.subject;
  const says = `${argumentFor(about)} does not have all its pods, and nothing says why`;
  return findingOf({ about, cause: "unknown", says, evidence: [] }, dossier);
}

/** What was seen of a pod backs a finding of the same cause. What was seen above the pod ends the chain. */
function withSymptoms(finding: Finding, symptoms: Remark[]): Finding {
  const backing = symptoms.filter(({ cause }) => cause === finding.cause).slice(0, 1);
  const effects = symptoms.filter(({ about, cause }) => about.kind !== "Pod" && cause !== finding.cause);
  const lines = backing.flatMap(({ evidence }) => evidence.map((line) => excerpt(line)));
  return {
    ...finding,
    evidence: [...finding.evidence, ...lines.filter((line) => !finding.evidence.some((known) => known.includes(line)))],
    chain: [...finding.chain, ...effects.map(({ says }) => safeText(says))],
  };
}

/** Fills in what the engine leaves open: whose pod it is, and which node. */
function placed(finding: Finding, { subject, workload, pods }: Dossier): Finding {
  const affected = uniqueNames([...finding.affected, ...[workload ?? subject, subject].map(nameOf)]);
  const fix = workload ? forWorkload(finding.fix, argumentFor(workload)) : finding.fix;
  if (finding.cause !== "sandbox-image") return { ...finding, affected, fix };

  const stuck = pods.filter((pod) => affected.some(({ name }) => name === keyOf(pod).name));
  const nodes = [...new Set(stuck.flatMap(({ spec }) => spec?.nodeName ?? []))].sort();
  return {
    ...finding,
    summary:
      nodes.length > 0 ? finding.summary.replace("be pulled", `be pulled on ${nodes.join(", ")}`) : finding.summary,
    affected: uniqueNames([...nodes.map((name) => ({ kind: "Node", name })), ...affected]),
  };
}
