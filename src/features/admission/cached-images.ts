import type { Secret } from "kubernetes-types/core/v1.js";
import type { Digest } from "#core/images/digest";
import { type ImageReference, tryParseReference } from "#core/images/reference";
import { Nodes, ServiceAccounts } from "#core/kinds/kubernetes";
import { formatKey, keyOf } from "#core/kinds/objects";
import { accountNameOf } from "#core/kinds/pod-spec";
import { containerStatusesOf } from "#core/kinds/pod-status";
import { podSpecOf, WORKLOAD_TYPES, type Workload } from "#core/kinds/workloads";
import type { KubeClient } from "#core/kube/client";
import { groupBy, uniqueBy } from "#core/support/collections";
import { locate } from "#runtime/registry-client/client";
import { credentialsFor, listPullSecrets } from "#runtime/registry-client/pull-secrets";
import { imagesOf } from "./pod-images.ts";

/** A repository of another registry that nodes have pulled from, with no record of who for. */
export interface CachedRepository {
  name: string;
  copies: { node: string; digest: Digest }[];
  /** Every Secret in the cluster that has a login for it. With none, it needs none. */
  logins: Secret[];
  /** The workloads that name it, each with those of its pull secrets that are among `logins`. */
  users: { namespace: string; logins: Secret[] }[];
}

/** The name under which a runtime keeps an image's repository, unless that is in Berth's registry. */
export function outsideRepositoryOf(
  reference: ImageReference | undefined,
  ownNames: readonly string[],
): string | undefined {
  if (!reference) return undefined;
  const { registry, repository } = locate(reference);
  return ownNames.includes(registry) ? undefined : `${registry}/${repository}`;
}

export function hasLoginFor(repository: string, secret: Secret): boolean {
  const [registry = "", ...path] = repository.split("/");
  return credentialsFor([secret], registry, path.join("/")).length > 0;
}

/** Works out who may run what nodes cached before pulls were recorded, from the workloads and Secrets of today. */
export async function listCachedImages(kube: KubeClient, ownNames: readonly string[]): Promise<CachedRepository[]> {
  const [nodes, accounts, secrets, workloadLists] = await Promise.all([
    kube.list(Nodes),
    kube.list(ServiceAccounts),
    listPullSecrets(kube),
    Promise.all(WORKLOAD_TYPES.map((type) => kube.list(type))),
  ]);
  const workloads = workloadLists.flatMap(({ items }) => items);
  const accountSecrets = new Map(accounts.items.map((one) => [formatKey(keyOf(one)), one.imagePullSecrets]));

  function usesOf(workload: Workload) {
    const [namespace, spec] = [workload.metadata?.namespace ?? "", podSpecOf(workload)];
    const ofAccount = accountSecrets.get(formatKey({ namespace, name: accountNameOf(spec) }));
    const listed = (spec?.imagePullSecrets?.length ? spec.imagePullSecrets : ofAccount) ?? [];
    const secretKeys = listed.map(({ name = "" }) => formatKey({ namespace, name }));
    return imagesOf(spec).map(({ reference }) => ({
      repository: outsideRepositoryOf(reference, ownNames),
      namespace,
      secretKeys,
    }));
  }

  // A node reports only its 50 largest images. One that was loaded and not pulled has no name with a digest.
  const copies = [
    ...nodes.items.flatMap(({ metadata, status }) =>
      (status?.images ?? []).flatMap(({ names = [] }) => names.map((image) => ({ node: metadata?.name, image }))),
    ),
    ...workloads.flatMap(({ spec, status }) =>
      containerStatusesOf({ status }).map(({ imageID }) => ({ node: spec?.nodeName, image: imageID })),
    ),
  ].flatMap(({ node, image }) => {
    const reference = tryParseReference(image);
    const name = outsideRepositoryOf(reference, ownNames);
    return node && name && reference?.digest ? { name, node, digest: reference.digest } : [];
  });

  const uses = groupBy(workloads.flatMap(usesOf), ({ repository }) => repository);
  return [...groupBy(copies, ({ name }) => name)].map(([name, itsCopies]) => {
    const logins = secrets.filter((secret) => hasLoginFor(name, secret));
    const users = (uses.get(name) ?? []).map(({ namespace, secretKeys }) => ({
      namespace,
      logins: logins.filter((secret) => secretKeys.includes(formatKey(keyOf(secret)))),
    }));
    return { name, copies: uniqueBy(itsCopies, ({ node, digest }) => `${node} ${digest}`), logins, users };
  });
}
