import type { Secret } from "kubernetes-types/core/v1.js";
import { type ImageReference, parseReference } from "#core/images/reference";
import { formatPulled, formatRepository, type RepositoryName } from "#core/images/registry-names";
import type { KubeObject } from "#core/kinds/objects";
import { Memo } from "#core/support/memo";
import type { Context } from "#runtime/controller/context";
import type { ImageFault } from "#services/pull-check/image-fault";
import { admits, checkOwnImage, type OwnContent } from "#services/pull-check/own-registry";
import type { RequiredImage } from "./needs.ts";

/** What admission would make of a short name for a pod of `template`: a full name, or a refusal. */
export type PreviewPodImage = (
  reference: ImageReference,
  pod: { namespace: string; template: KubeObject; secrets: Secret[]; maySee(name: RepositoryName): Promise<boolean> },
) => Promise<{ image?: string; problem?: string; missing: boolean }>;

/** Berth's registry as one cluster's pods meet it, read from the store. Each lookup is made once. */
export class BerthRegistry {
  readonly #context: Context;
  readonly #content: OwnContent;
  readonly #resolveForPod: PreviewPodImage | undefined;
  readonly #answers = new Memo();

  constructor(context: Context, content: OwnContent, resolveForPod?: PreviewPodImage) {
    this.#context = context;
    this.#content = content;
    this.#resolveForPod = resolveForPod;
  }

  isAt(host: string): boolean {
    return this.#context.names.all.includes(host);
  }

  /** What admission would make of a short name. Undefined if it has no say. */
  async resolve(
    { identity, template }: RequiredImage,
    short: ImageReference,
    secrets: Secret[],
  ): Promise<ImageReference | ImageFault | undefined> {
    if (!identity || !template || !this.#resolveForPod) return undefined;
    const maySee = (name: RepositoryName) => admits(this.#context, secrets, this.#context.names.internal, name);
    const pod = { namespace: identity.namespace, template, secrets, maySee };
    const { image, missing, problem = "" } = await this.#resolveForPod(short, pod);
    return image ? parseReference(image) : { cause: missing ? "tag-not-found" : "registry-error", summary: problem };
  }

  async check(
    { identity, platforms }: RequiredImage,
    reference: ImageReference,
    secrets: Secret[],
  ): Promise<ImageFault | undefined> {
    const context = this.#context;
    const { registry: host = "" } = reference;
    const image = context.names.localize(reference);
    if (!image) {
      return { cause: "invalid-reference", summary: "a repository of this registry has two parts, project/stream" };
    }
    const repository = formatRepository(image);
    // Access comes first, as in the registry, so that a pod cannot find out what another project has.
    const question = ["admits", identity, host, repository];
    if (identity && !(await this.#answers.once(question, () => admits(context, secrets, host, image)))) {
      const summary = `no pull secret that its pods have in ${identity.namespace} may pull from ${repository}, or that project is gone`;
      return { cause: "auth-failed", summary };
    }
    return this.#answers.once(["content", formatPulled(image), platforms], () =>
      checkOwnImage(context, this.#content, image, platforms),
    );
  }
}
