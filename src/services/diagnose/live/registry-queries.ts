import type { Pod, Secret } from "kubernetes-types/core/v1.js";
import { tryParseReference } from "#core/images/reference";
import { Nodes, Secrets } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { SECOND } from "#core/support/duration";
import { Memo } from "#core/support/memo";
import type { Cause, Finding } from "../finding.ts";
import { REFUSALS } from "../finding.ts";
import type { PullQuery, PullQueryResult, QueryRegistry } from "./pull-query.ts";
import { applyRegistryResult, CONNECTION_CAUSES, mayMask, withCause } from "./registry-result.ts";
import type { DiagnosisScope } from "./scope.ts";

/** The registry has no part in these causes, or would count the query against its rate limit. */
const NOT_QUERIED: Cause[] = ["invalid-reference", "never-pull", "signature-rejected", "disk-full", "rate-limited"];
const MAX_QUERIES = 20;
const MAX_SECRETS = 20;
const TIMEOUT_MS = 10 * SECOND;

interface PodPullSecrets {
  /** Undefined if they may not be read. */
  secrets: Secret[] | undefined;
  missing: string[];
}

const NO_SECRETS: PodPullSecrets = { secrets: [], missing: [] };

/** Queries the registries of failed pulls for one diagnosis, once for each pull however many pods share it. */
export function registryRefiner(ask: QueryRegistry, signal: AbortSignal) {
  const answers = new Memo();
  let asked = 0;

  async function refine(finding: Finding, scope: DiagnosisScope): Promise<Finding> {
    const image = tryParseReference(finding.image ?? "");
    if (!image || NOT_QUERIED.includes(finding.cause)) return finding;
    const { client } = scope;
    if (!image.registry && !finding.evidence.some((line) => line.includes("docker.io/"))) {
      const notAsked = "the name has no registry, and the node's choice is not known";
      return applyRegistryResult(finding, { notAsked }, client);
    }

    const pod = scope.pods.find((one) => finding.affected.some(({ name }) => name === keyOf(one).name));
    // The runtime pulls the sandbox image by itself.
    const { secrets, missing } = finding.cause === "sandbox-image" ? NO_SECRETS : await pullSecretsOf(scope, pod);
    const reachedByNode = mayMask(finding) || !CONNECTION_CAUSES.includes(finding.cause);
    const answer = await askOnce({ image, secrets, reachedByNode, platform: await platformOf(scope, pod) });
    const refined = applyRegistryResult(finding, answer, client);
    if (missing.length === 0 || !REFUSALS.includes(refined.cause)) return refined;
    const summary = `the pod names a pull secret (${missing.join(", ")}) that does not exist`;
    return withCause(refined, { cause: "pull-secret-missing", summary }, client);
  }

  function askOnce(query: PullQuery): Promise<PullQueryResult> {
    const identity = { ...query, secrets: query.secrets?.map(({ metadata }) => metadata?.uid) };
    return answers.once(identity, async () => {
      if (++asked > MAX_QUERIES || signal.aborted) {
        return { notAsked: "there were too many images to ask about; name one object" };
      }
      return ask(query, AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]));
    });
  }

  return refine;
}

async function pullSecretsOf({ reader }: DiagnosisScope, pod: Pod | undefined): Promise<PodPullSecrets> {
  if (!pod) return { secrets: undefined, missing: [] };
  const { namespace } = keyOf(pod);
  const names = (pod.spec?.imagePullSecrets ?? []).flatMap(({ name }) => name || []).slice(0, MAX_SECRETS);
  const found = await Promise.all(names.map((name) => reader.find(Secrets, { namespace, name })));
  return {
    secrets: found.includes(undefined) ? undefined : found.flatMap((secret) => secret ?? []),
    missing: names.filter((_, index) => found[index] === null),
  };
}

async function platformOf({ reader }: DiagnosisScope, pod: Pod | undefined): Promise<string | undefined> {
  const name = pod?.spec?.nodeName;
  const info = name ? (await reader.find(Nodes, { name }))?.status?.nodeInfo : undefined;
  return info && `${info.operatingSystem}/${info.architecture}`;
}
