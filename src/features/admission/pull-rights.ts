import type { PodSpec, Secret } from "kubernetes-types/core/v1.js";
import { isCopyRepository } from "#core/images/copies";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { accountNameOf } from "#core/kinds/pod-spec";
import { StatusError } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { findSecrets } from "#core/kube/secrets";
import { serviceAccountUser } from "#runtime/auth/service-account";
import type { Context } from "#runtime/controller/context";
import { layersAction } from "#services/registry/access";
import { commandToAllowPull, secretsMayPull } from "#services/registry/pull-rights";
import { type ImageSlot, isImageId } from "./pod-images.ts";

/** Whose credentials a pod pulls with. */
export interface Puller {
  project: string;
  account: string;
  secrets(): Promise<Secret[]>;
}

export function pullerOf(kube: KubeClient | undefined, namespace: string, spec: Partial<PodSpec> = {}): Puller {
  const names = (spec.imagePullSecrets ?? []).flatMap(({ name }) => name || []);
  const read = async () => (kube ? findSecrets(kube, namespace, names) : []);
  let secrets: Promise<Secret[]> | undefined;
  return { project: namespace, account: accountNameOf(spec), secrets: () => (secrets ??= read()) };
}

/** Whether a pod may pull. `host` is the name under which the node will look for a credential. */
export async function mayPull(
  { authority }: Context,
  puller: Puller,
  host: string,
  repository: RepositoryName,
): Promise<boolean> {
  if (isCopyRepository(repository)) return repository.project === puller.project;
  const pull = layersAction(repository, "pull");
  // The account's own secret is not read: it stands for the account, and may be a moment from having its token.
  if (await authority.allows(serviceAccountUser(puller.project, puller.account), pull)) return true;
  return secretsMayPull(authority, await puller.secrets(), host, repository);
}

function whyNotPull({ project, account }: Puller, repository: RepositoryName): string {
  if (isCopyRepository(repository)) return `only project ${repository.project} may run its kept copies`;
  const command = commandToAllowPull(serviceAccountUser(project, account), repository);
  return (
    `neither the service account ${account} nor a pull secret of the pod may pull ${formatRepository(repository)}. ` +
    `An admin of project ${repository.project} can allow it with: ${command}`
  );
}

/** A node runs what it has cached without asking the registry, so the registry's own check is not enough. */
export async function checkPullRights(context: Context, puller: Puller, images: ImageSlot[]): Promise<void> {
  const { names } = context;
  for (const { field, image, reference } of images) {
    const refuse = (why: string) => new StatusError("Forbidden", `${field}: ${why}`);
    if (isImageId(image)) throw refuse(`"${image}" is an image ID; name the image by its repository`);
    if (!reference && names.findIn(image).length > 0) throw refuse(`"${image}" is not an image reference`);
    const local = reference && names.localize(reference);
    if (local && !(await mayPull(context, puller, reference.registry ?? "", local))) {
      throw refuse(whyNotPull(puller, local));
    }
  }
}
