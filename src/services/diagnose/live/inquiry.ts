import type { Pod, Secret } from "kubernetes-types/core/v1.js";
import { tryParseReference } from "#core/images/reference";
import { Nodes, Secrets } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { SECOND } from "#core/support/duration";
import { Memo } from "#core/support/memo";
import type { Cause, Finding } from "../finding.ts";
import { REFUSALS } from "../finding.ts";
import type { Dossier } from "./dossier.ts";
import type { Answer, AskRegistry, Question } from "./question.ts";
import { mayMask, ON_THE_WAY, recast, weigh } from "./weigh.ts";

/** The registry has no part in these, or would count the question against the limit. */
const NOT_TO_ASK: Cause[] = ["invalid-reference", "never-pull", "signature-rejected", "disk-full", "rate-limited"];
const MAX_QUESTIONS = 20;
const MAX_SECRETS = 20;
const PATIENCE_MS = 10 * SECOND;

interface Keyring {
  /** Undefined if they may not be read. */
  secrets: Secret[] | undefined;
  missing: string[];
}

const NO_KEYS: Keyring = { secrets: [], missing: [] };

/** Puts failed pulls to their registries for one diagnosis, each once however many pods share it. */
export class Inquiry {
  readonly #ask: AskRegistry;
  readonly #signal: AbortSignal;
  readonly #answers = new Memo();
  #asked = 0;

  constructor(ask: AskRegistry, signal: AbortSignal) {
    this.#ask = ask;
    this.#signal = signal;
  }

  async deepen(finding: Finding, dossier: Dossier): Promise<Finding> {
    const image = tryParseReference(finding.image ?? "");
    if (!image || NOT_TO_ASK.includes(finding.cause)) return finding;
    const { client } = dossier;
    if (!image.registry && !finding.evidence.some((line) => line.includes("docker.io/"))) {
      return weigh(finding, { notAsked: "the name has no registry, and the node's choice is not known" }, client);
    }

    const pod = dossier.pods.find((one) => finding.affected.some(({ name }) => name === keyOf(one).name));
    // The runtime pulls the sandbox image by itself.
    const { secrets, missing } = finding.cause === "sandbox-image" ? NO_KEYS : await keyringOf(dossier, pod);
    const reachedByNode = mayMask(finding) || !ON_THE_WAY.includes(finding.cause);
    const answer = await this.#once({ image, secrets, reachedByNode, platform: await platformOf(dossier, pod) });
    const weighed = weigh(finding, answer, client);
    if (missing.length === 0 || !REFUSALS.includes(weighed.cause)) return weighed;
    const summary = `the pod names a pull secret (${missing.join(", ")}) that does not exist`;
    return recast(weighed, { cause: "pull-secret-missing", summary }, client);
  }

  #once(question: Question): Promise<Answer> {
    const identity = { ...question, secrets: question.secrets?.map(({ metadata }) => metadata?.uid) };
    return this.#answers.once(identity, async () => {
      if (++this.#asked > MAX_QUESTIONS || this.#signal.aborted) {
        return { notAsked: "there were too many images to ask about; name one object" };
      }
      return this.#ask(question, AbortSignal.any([this.#signal, AbortSignal.timeout(PATIENCE_MS)]));
    });
  }
}

async function keyringOf({ reader }: Dossier, pod: Pod | undefined): Promise<Keyring> {
  if (!pod) return { secrets: undefined, missing: [] };
  const { namespace } = keyOf(pod);
  const names = (pod.spec?.imagePullSecrets ?? []).flatMap(({ name }) => name || []).slice(0, MAX_SECRETS);
  const found = await Promise.all(names.map((name) => reader.find(Secrets, { namespace, name })));
  return {
    secrets: found.includes(undefined) ? undefined : found.flatMap((secret) => secret ?? []),
    missing: names.filter((_, index) => found[index] === null),
  };
}

async function platformOf({ reader }: Dossier, pod: Pod | undefined): Promise<string | undefined> {
  const name = pod?.spec?.nodeName;
  const info = name ? (await reader.find(Nodes, { name }))?.status?.nodeInfo : undefined;
  return info && `${info.operatingSystem}/${info.architecture}`;
}
