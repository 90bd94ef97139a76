import { groupBy } from "#core/support/collections";
import { mapConcurrently } from "#core/support/concurrency";
import { SECOND } from "#core/support/duration";
import { CAUSES, type Finding, uniqueNames } from "../finding.ts";
import { nextStep } from "../next-step.ts";
import { safeText, sentence } from "../safe-text.ts";
import { conclude } from "./conclude.ts";
import { gatherAll, gatherOne } from "./gather.ts";
import type { Kind } from "./kinds.ts";
import type { QueryRegistry } from "./pull-query.ts";
import type { ClusterReader } from "./reader.ts";
import { registryRefiner } from "./registry-queries.ts";
import type { CauseReview } from "./schema.ts";
import { argumentFor, type DiagnosisScope, nameOf } from "./scope.ts";

/** One object; with no kind, all of a namespace; with no namespace either, all of the cluster. */
export type Target = { kind: Kind; namespace?: string; name: string } | { kind?: undefined; namespace?: string };

/** The result of diagnosing a live cluster, and the status of a CauseReview. */
export type Diagnosis = NonNullable<CauseReview["status"]>;

const CONCURRENCY = 8;
/** The limit for all registry queries together. The API server ends a request after a minute. */
const REGISTRY_TIMEOUT_MS = 25 * SECOND;

/** Diagnoses objects of a live cluster. With `ask`, it also queries the registries of images that fail to pull. */
export async function diagnoseLive(reader: ClusterReader, target: Target, ask?: QueryRegistry): Promise<Diagnosis> {
  const scopes = target.kind
    ? [await gatherOne(reader, target.kind, { namespace: target.namespace, name: target.name })]
    : await gatherAll(reader, target.namespace);
  const refine = ask && registryRefiner(ask, AbortSignal.timeout(REGISTRY_TIMEOUT_MS));
  const concluded = scopes.flatMap((scope) => conclude(scope).map((finding) => ({ finding, scope })));
  const findings = await mapConcurrently(concluded, CONCURRENCY, async ({ finding, scope }) =>
    refine ? refine(finding, scope) : finding,
  );
  const ordered = target.kind ? findings : findings.toSorted(byCause);
  return {
    findings: findings.length > 0 ? merged(ordered) : [healthy(target, scopes, reader.unseen)],
    unseen: reader.unseen.map(safeText),
  };
}

function byCause(a: Finding, b: Finding): number {
  return CAUSES.indexOf(a.cause) - CAUSES.indexOf(b.cause);
}

/** Merges findings about the same pod or image, as a route's and its deployment's often are. */
function merged(findings: Finding[]): Finding[] {
  const identityOf = ({ cause, image, summary, notes, affected: [first] }: Finding) =>
    JSON.stringify([cause, summary, image ? [image, notes] : first]);
  return [...groupBy(findings, identityOf).values()].map((group) => {
    const fullest = group.reduce((best, one) => (one.chain.length > best.chain.length ? one : best));
    return { ...fullest, affected: uniqueNames([fullest, ...group].flatMap(({ affected }) => affected)) };
  });
}

function healthy({ kind, namespace }: Target, [scope]: DiagnosisScope[], unseen: string[]): Finding {
  const subject = kind && scope?.subject;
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
      client: scope?.client,
    }),
    affected,
  };
}
