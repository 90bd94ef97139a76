import type { Secret } from "kubernetes-types/core/v1.js";
import { type ImageReference, parseReference } from "#core/images/reference";
import { messageOf } from "#core/support/errors";
import { type ImageFault, notChecked } from "#services/pull-check/image-fault";
import type { RegistryChecks } from "#services/pull-check/registry-checks";
import type { BerthRegistry } from "./berth-registry.ts";
import type { ClusterView } from "./cluster-view.ts";
import type { KeptCopies } from "./kept-copies.ts";
import { hasNoLogin, type Keyring, readKeyring } from "./keyring.ts";
import type { RequiredImage } from "./needs.ts";
import type { PastPulls } from "./past-pulls.ts";
import type { StreamRegistry } from "./stream-registry.ts";

/** Where the check of one cluster may look for images and pull secrets. */
export interface CheckerDependencies {
  view?: ClusterView;
  pastPulls?: PastPulls;
  /** The cluster's own registry, where only its image API can be read. */
  streams?: StreamRegistry;
  /** Berth's registry, for a check that runs in its server. */
  berth?: BerthRegistry;
  /** Every other registry. Without it, only images in Berth's are checked. */
  outside?: RegistryChecks;
  copies?: KeptCopies;
}

const NODE_CREDENTIALS: ImageFault = {
  cause: "node-credentials",
  summary:
    "the registry wants a login that no pull secret has, yet a pod has started: its node has credentials of its own, or only a cached copy",
  isWarning: true,
};

/** Checks the required images of one cluster, in the server or from a user's machine. */
export class Checker {
  readonly #dependencies: CheckerDependencies;

  constructor(dependencies: CheckerDependencies) {
    this.#dependencies = dependencies;
  }

  covers({ image }: RequiredImage): boolean {
    const { outside, berth, streams } = this.#dependencies;
    const [host = ""] = image.toLowerCase().split("/", 1);
    return outside !== undefined || Boolean(berth?.isAt(host) && !streams?.isAt(host));
  }

  async check(need: RequiredImage): Promise<ImageFault | undefined> {
    const { view, streams, berth, copies } = this.#dependencies;
    if (need.trigger) return streams?.checkTrigger(need.trigger);
    let reference: ImageReference;
    try {
      reference = parseReference(need.image);
    } catch (error) {
      return { cause: "invalid-reference", summary: messageOf(error) };
    }
    if (need.neverPulls) return { cause: "never-pull", summary: "its pull policy is Never, so a new node lacks it" };

    const keyring = await readKeyring(view, need.identity);
    const resolved = reference.registry ? reference : await this.#resolve(need, reference, keyring.secrets);
    if ("cause" in resolved) return resolved;
    const answer = await this.#ask(need, resolved, keyring.secrets);
    const fault =
      answer?.cause === "auth-failed" ? await this.#explainRefusal(need, resolved, keyring, answer) : answer;
    return copies && !berth?.isAt(resolved.registry ?? "") ? copies.judge(need, resolved, fault) : fault;
  }

  /** What admission, and then the node, would make of a short name. One that stays short means Docker Hub. */
  async #resolve(need: RequiredImage, short: ImageReference, secrets: Secret[]): Promise<ImageReference | ImageFault> {
    const { streams, berth, pastPulls } = this.#dependencies;
    const admitted = (await (streams ?? berth)?.resolve(need, short, secrets)) ?? short;
    if ("cause" in admitted || admitted.registry) return admitted;
    return pastPulls?.searchResultFor(admitted) ?? admitted;
  }

  #ask(need: RequiredImage, image: ImageReference, secrets: Secret[]): Promise<ImageFault | undefined> | undefined {
    const { streams, berth, outside } = this.#dependencies;
    const own = [streams, berth].find((registry) => registry?.isAt(image.registry ?? ""));
    return own ? own.check(need, image, secrets) : outside?.check({ image, secrets, platforms: need.platforms });
  }

  async #explainRefusal(need: RequiredImage, image: ImageReference, keyring: Keyring, refusal: ImageFault) {
    if (keyring.missing.length > 0) {
      const summary = `${need.identity?.namespace} has no secret ${keyring.missing.join(", ")}`;
      return { cause: "pull-secret-missing", summary } as const;
    }
    if (need.failsToPull) return refusal;
    const excuse = keyring.isPartial
      ? notChecked("the registry wants a login, and the pull secrets could not be read")
      : hasNoLogin(keyring, image) && (await this.#startedWithoutLogin(need, image)) && NODE_CREDENTIALS;
    if (!excuse) return refusal;

    const { berth } = this.#dependencies;
    if (!berth?.isAt(image.registry ?? "")) return excuse;
    // Berth gives its own cluster's nodes no login. For a further cluster, the store can still say what is there.
    return need.cluster ? ((await berth.check({ ...need, identity: undefined }, image, [])) ?? excuse) : refusal;
  }

  async #startedWithoutLogin(need: RequiredImage, image: ImageReference): Promise<boolean> {
    const { view, pastPulls } = this.#dependencies;
    for (const identity of pastPulls?.identitiesOf(need.identity?.namespace, image) ?? []) {
      if (hasNoLogin(await readKeyring(view, identity), image)) return true;
    }
    return false;
  }
}
