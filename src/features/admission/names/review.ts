import { tryParseReference } from "#core/images/reference";
import { Namespaces, ServiceAccounts } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { badRequest, notFound } from "#runtime/api/errors";
import type { Call, Resource } from "#runtime/api/resource";
import { review } from "#runtime/api/review";
import { authorize } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { layersAction } from "#services/registry/access";
import { pullerOf } from "../pull-rights.ts";
import { RESOLVE_TIMEOUT_MS } from "./pod-names.ts";
import type { NameResolver } from "./resolver.ts";
import { type NameResolution, type NameReview, NameReviews, nameReviewSchema } from "./schema.ts";

/** The resource behind `berth resolve`. */
export function nameReviewResource(context: Context, resolver: NameResolver, kube?: KubeClient): Resource<NameReview> {
  const { authority, findNamespace } = context;

  async function answer({ user, dryRun }: Call, { spec }: NameReview): Promise<NameResolution> {
    const { name, namespace, serviceAccount, forget } = spec;
    // An import, too, asks other registries with the project's secrets.
    const action = { verb: "create", group: "image.openshift.io", resource: "imagestreamimports", namespace };
    await authorize(authority, user, action);
    if (!(await findNamespace(namespace))) throw notFound(Namespaces, namespace);
    const reference = tryParseReference(name);
    if (!reference) throw badRequest(`"${name}" is not an image reference`);
    const account = await kube?.get(ServiceAccounts, { namespace, name: serviceAccount });

    if (forget && !dryRun) await resolver.forget(namespace, reference);
    return resolver.resolve(reference, {
      project: namespace,
      anyStream: false,
      binding: false,
      deadline: performance.now() + RESOLVE_TIMEOUT_MS,
      maySee: (repository) => authority.allows(user, layersAction(repository, "pull")),
      secrets: pullerOf(kube, namespace, { imagePullSecrets: account?.imagePullSecrets }).secrets,
    });
  }
  return review(NameReviews, nameReviewSchema, answer);
}
