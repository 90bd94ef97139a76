import type { Secret } from "kubernetes-types/core/v1.js";
import { type ImageReference, parseReference } from "#core/images/reference";
import { formatPulled, formatRepository, type LocalReference, type RepositoryName } from "#core/images/registry-names";
import { Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import type { KubeObject } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { messageOf } from "#core/support/errors";
import { Memo } from "#core/support/memo";
import type { Context } from "#runtime/controller/context";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import type { ImageFault } from "#services/pull-check/image-fault";
import { checkOutsideImage } from "#services/pull-check/outside-registry";
import { admits, checkOwnImage, type OwnContent } from "#services/pull-check/own-registry";
import type { PullIdentity, RequiredImage } from "./needs.ts";

/** What admission would make of a short name for a pod of `template`: a full name, or a refusal. */
export type PreviewPodImage = (
  reference: ImageReference,
  pod: { namespace: string; template: KubeObject; secrets: Secret[]; maySee(name: RepositoryName): Promise<boolean> },
) => Promise<{ image?: string; problem?: string; missing: boolean }>;

/** Where a check may look for images and pull secrets. */
export interface CheckerDependencies {
  kube: KubeClient | undefined;
  own: OwnContent;
  /** Without it, images in other registries are passed over. */
  outside?: OutsideRegistries;
  resolveForPod?: PreviewPodImage;
  signal: AbortSignal;
}

interface Keyring {
  secrets: Secret[];
  /** The names of those that do not exist. */
  missing: string[];
}

/** Checks the required images of one run. Each lookup is made once, however many pods share it. */
export class Checker {
  readonly #context: Context;
  readonly #dependencies: CheckerDependencies;
  readonly #answers = new Memo();

  constructor(context: Context, dependencies: CheckerDependencies) {
    this.#context = context;
    this.#dependencies = dependencies;
  }

  covers({ image }: RequiredImage): boolean {
    return this.#dependencies.outside !== undefined || this.#context.names.findIn(image).length > 0;
  }

  async check(need: RequiredImage): Promise<ImageFault | undefined> {
    this.#dependencies.signal.throwIfAborted();
    let reference: ImageReference;
    try {
      reference = parseReference(need.image);
    } catch (error) {
      return { cause: "invalid-reference", summary: messageOf(error) };
    }
    if (need.neverPulls) return { cause: "never-pull", summary: "its pull policy is Never, so a new node lacks it" };

    const resolved = reference.registry ? undefined : await this.#resolve(need, reference);
    if (resolved && !resolved.image) {
      return { cause: resolved.missing ? "tag-not-found" : "registry-error", summary: resolved.problem ?? "" };
    }
    if (resolved?.image && resolved.image !== need.image) {
      return this.check({ ...need, image: resolved.image, template: undefined });
    }

    const { names } = this.#context;
    const local = names.localize(reference);
    if (!local && names.all.includes(reference.registry ?? "")) {
      return { cause: "invalid-reference", summary: "a repository of this registry has two parts, project/stream" };
    }
    const { secrets, missing } = await this.#keyring(need.identity);
    const fault = local
      ? await this.#checkOwn(need, reference.registry ?? "", local, secrets)
      : await this.#checkOutside(need, reference, secrets);
    if (fault?.cause !== "auth-failed" || missing.length === 0) return fault;
    return { cause: "pull-secret-missing", summary: `${need.identity?.namespace} has no secret ${missing.join(", ")}` };
  }

  async #resolve({ identity, template }: RequiredImage, reference: ImageReference) {
    if (!identity || !template) return undefined;
    const { secrets } = await this.#keyring(identity);
    const maySee = (name: RepositoryName) => admits(this.#context, secrets, this.#context.names.internal, name);
    return this.#dependencies.resolveForPod?.(reference, { namespace: identity.namespace, template, secrets, maySee });
  }

  async #checkOwn({ identity, platforms }: RequiredImage, host: string, image: LocalReference, secrets: Secret[]) {
    const context = this.#context;
    const repository = formatRepository(image);
    // Access comes first, as in the registry, so that a pod cannot find out what another project has.
    const question = ["admits", identity, host, repository];
    if (identity && !(await this.#answers.once(question, () => admits(context, secrets, host, image)))) {
      const summary = `no pull secret that its pods have in ${identity.namespace} may pull from ${repository}, or that project is gone`;
      return { cause: "auth-failed", summary } as const;
    }
    return this.#answers.once(["own", formatPulled(image), platforms], () =>
      checkOwnImage(context, this.#dependencies.own, image, platforms),
    );
  }

  #checkOutside({ image, identity, platforms }: RequiredImage, reference: ImageReference, secrets: Secret[]) {
    const { outside, signal } = this.#dependencies;
    const question = ["outside", image, platforms, identity?.namespace, secrets.map(({ metadata }) => metadata?.name)];
    return (
      outside && this.#answers.once(question, () => checkOutsideImage(outside, reference, secrets, platforms, signal))
    );
  }

  #keyring(identity: PullIdentity | undefined): Promise<Keyring> {
    const { kube } = this.#dependencies;
    return this.#answers.once(["keyring", identity], async () => {
      const keyring: Keyring = { secrets: [], missing: [] };
      if (!identity || !kube) return keyring;
      const { namespace, secrets, serviceAccount } = identity;
      const account = serviceAccount
        ? await kube.find(ServiceAccounts, { namespace, name: serviceAccount })
        : undefined;
      for (const name of account?.imagePullSecrets?.flatMap((secret) => secret.name || []) ?? secrets) {
        const secret = await kube.find(Secrets, { namespace, name });
        if (secret) keyring.secrets.push(secret);
        else keyring.missing.push(name);
      }
      const added = !account && identity.added && (await kube.find(Secrets, { namespace, name: identity.added }));
      if (added) keyring.secrets.push(added);
      return keyring;
    });
  }
}
