import type { LookupFunction } from "node:net";
import type { Secret } from "kubernetes-types/core/v1.js";
import { locate, RegistryClient } from "#runtime/registry-client/client";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { classifyMessage } from "#services/diagnose/classify";
import { type ImageFault, notChecked } from "#services/pull-check/image-fault";
import { checkOutsideImage, type ImageQuery, loginsFor } from "#services/pull-check/outside-registry";
import { RegistryChecks } from "#services/pull-check/registry-checks";

/** How a user's machine reaches registries. */
export interface MachineNetwork {
  lookup?: LookupFunction;
  /** More authorities that may vouch for the route of the cluster's own registry, as PEM text. */
  routeCa?: string;
}

const LOOPBACK = /^(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1?\])(:\d+)?$/;
const ONLY_ON_NODES = /^(169\.254\.[\d.]+|\[fe80:.*\]|.+\.svc|.+\.cluster\.local)(:\d+)?$/;
/** What a route answers when it is at fault itself, or the image is in OpenShift 3's old format. */
const INCONCLUSIVE: ImageFault["cause"][] = [
  "registry-unreachable",
  "registry-error",
  "rate-limited",
  "unsupported-manifest",
];

/** Asks registries from a user's machine, which has neither the nodes' network nor their trust. */
export class ThisMachine {
  readonly outside: RegistryChecks;
  readonly #network: MachineNetwork;
  readonly #signal: AbortSignal;
  readonly #unverified = new Set<string>();
  #route: RegistryChecks | undefined;
  #whyNoRoute: string | undefined;

  constructor(network: MachineNetwork, signal: AbortSignal) {
    this.#network = network;
    this.#signal = signal;
    this.outside = new RegistryChecks((query, signal) => this.#ask(query, signal), signal);
  }

  /** What the answers so far leave open. */
  get unseen(): string[] {
    const trust = [...this.#unverified]
      .sort()
      .map((host) => `whether nodes trust ${host}, which has no certificate that this machine trusts`);
    if (!this.#whyNoRoute) return trust;
    return [...trust, `layers and rights in the cluster's registry, beyond what its streams show: ${this.#whyNoRoute}`];
  }

  /** Repeats a pull from the cluster's registry at its route, with the pod's login for the name that the pod uses. */
  async askRoute(host: string | undefined, query: ImageQuery): Promise<ImageFault | undefined | "unknown"> {
    if (!host) return this.#unknown("it has no route");
    if (loginsFor(query.secrets, query.image).length === 0) return this.#unknown("no pull secret for it was read");
    this.#route ??= new RegistryChecks(
      (one, signal) => checkOutsideImage(this.#atRoute(host), one, signal),
      this.#signal,
    );
    const fault = await this.#route.check(query);
    return fault && INCONCLUSIVE.includes(fault.cause) ? this.#unknown(fault.summary) : fault;
  }

  #unknown(why: string): "unknown" {
    this.#whyNoRoute ??= why;
    return "unknown";
  }

  #atRoute(host: string): Pick<OutsideRegistries, "visitAsPod"> {
    const { lookup, routeCa: ca } = this.#network;
    return {
      visitAsPod(image, secrets, signal, work) {
        const client = new RegistryClient(host, { credentials: loginsFor(secrets, image)[0], ca, lookup, signal });
        return work(client, image.path).finally(() => client.close());
      },
    };
  }

  async #ask(query: ImageQuery, signal: AbortSignal): Promise<ImageFault | undefined> {
    const { registry } = locate(query.image);
    if (ONLY_ON_NODES.test(registry)) return notChecked(`only the cluster's nodes can reach ${registry}`);
    const ask = (insecure: boolean, secrets: Secret[]) => {
      const registries = OutsideRegistries.unguarded({ [registry]: { insecure } }, this.#network.lookup);
      return checkOutsideImage(registries, { ...query, secrets }, signal);
    };

    if (!LOOPBACK.test(registry)) {
      const verified = await ask(false, query.secrets);
      if (!isUntrusted(verified)) return verified;
      this.#unverified.add(registry);
    }
    // Whoever answers here may not be the registry that the nodes mean, so it gets no password.
    const fault = await ask(true, []);
    const isWithheld = fault?.cause === "auth-failed" && loginsFor(query.secrets, query.image).length > 0;
    return isWithheld ? notChecked(`${registry} wants a login, and gets none since it cannot be verified`) : fault;
  }
}

/** The client gives every failed connection one code, so the message tells them apart. */
function isUntrusted(fault: ImageFault | undefined): boolean {
  if (fault?.cause !== "registry-unreachable") return false;
  const cause = classifyMessage(fault.summary, { pulling: true })?.cause;
  return cause === "tls-untrusted" || cause === "plain-http-registry";
}
