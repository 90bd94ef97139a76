import { groupBy } from "#core/support/collections";
import { mapConcurrently } from "#core/support/concurrency";
import { SECOND } from "#core/support/duration";
import { CAUSES, type Finding, uniqueNames } from "../finding.ts";
import { nextStep } from "../next-step.ts";
import { safeText, sentence } from "../safe-text.ts";
import { conclude } from "./conclude.ts";
import { argumentFor, type Dossier, nameOf } from "./dossier.ts";
import { gatherAll, gatherOne } from "./gather.ts";
import { Inquiry } from "./inquiry.ts";
import type { Kind } from "./kinds.ts";
import type { AskRegistry } from "./question.ts";
import type { ClusterReader } from "./reader.ts";

/** One object; with no kind, all of a namespace; with no namespace either, all of the cluster. */
export type Target = { kind: Kind; namespace?: string; name: string } | { kind?: undefined; namespace?: string };

export interface Diagnosis {
  /** At least one, the best founded first. */
  findings: Finding[];
  /** The resources that could not be read, each with the reason. */
  unseen: string[];
}

const AT_ONCE = 8;
/** For all registries together. The API server ends a request after a minute. */
const REGISTRY_PATIENCE_MS = 25 * SECOND;

/** With no `ask`, the cluster's word is all there is. */
export async function diagnoseLive(reader: ClusterReader, target: Target, ask?: AskRegistry): Promise<Diagnosis> {
  const dossiers = target.kind
    ? [await gatherOne(reader, target.kind, { namespace: target.namespace, name: target.name })]
    : await gatherAll(reader, target.namespace);
  const inquiry = ask && new Inquiry(ask, AbortSignal.timeout(REGISTRY_PATIENCE_MS));
  const concluded = dossiers.flatMap((dossier) => conclude(dossier).map((finding) => ({ finding, dossier })));
  const findings = await mapConcurrently(concluded, AT_ONCE, async ({ finding, dossier }) =>
    inquiry ? inquiry.deepen(finding, dossier) : finding,
  );
  const ordered = target.kind ? findings : findings.toSorted(byCause);
  return {
    findings: findings.length > 0 ? merged(ordered) : [healthy(target, dossiers, reader.unseen)],
    unseen: reader.unseen.map(safeText),
  };
}

function byCause(a: Finding, b: Finding): number {
  return CAUSES.indexOf(a.cause) - CAUSES.indexOf(b.cause);
}

/** Findings are one if they name the same pod or image: a route's and a deployment's often do. */
function merged(findings: Finding[]): Finding[] {
  const identityOf = ({ cause, image, summary, notes, affected: [first] }: Finding) =>
    JSON.stringify([cause, summary, image ? [image, notes] : first]);
  return [...groupBy(findings, identityOf).values()].map((group) => {
    const fullest = group.reduce((best, one) => (one.chain.length > best.chain.length ? one : best));
    return { ...fullest, affected: uniqueNames([fullest, ...group].flatMap(({ affected }) => affected)) };
  });
}

function healthy({ kind, namespace }: Target, [dossier]: Dossier[], unseen: string[]): Finding {
  const subject = kind && dossier?.subject;
  const affected = subject ? [nameOf(subject)] : [];
  const whole = namespace ? `in ${namespace}` : "in the cluster";
  return {
    cause: "healthy",
    image: null,
    confidence: unseen.length > 0 ? "likely" : "certain",
    summary: sentence(`nothing is wrong ${subject ? `with ${argumentFor(subject)}` : whole}`),
    chain: [],
    evidence: [],
    notes: [],
    ...nextStep("healthy", {
      affected: subject ? affected : [{ kind: "Namespace", namespace, name: "" }],
      client: dossier?.client,
    }),
    affected,
  };
}
