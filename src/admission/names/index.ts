import type { Context } from "../../api/context.ts";
import type { Resource } from "../../api/resource.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { Namespaces } from "../../kube/types.ts";
import { MissingImages, type MissingPolicy } from "./missing.ts";
import { forgetProject } from "./owners.ts";
import { NameResolver, type NameSettings } from "./resolver.ts";
import { nameReviewResource } from "./review.ts";
import type { NameReview } from "./schema.ts";

export interface ImageNames extends Pick<MissingImages, "checkWorkload" | "checkTemplate"> {
  resolver: NameResolver;
  resource: Resource<NameReview>;
}

export function startImageNames(
  context: Context,
  cluster: Cluster | undefined,
  settings: NameSettings & { missing: MissingPolicy },
): ImageNames {
  const resolver = new NameResolver(context, settings);
  const missing = new MissingImages(context, cluster, resolver, settings.missing);
  cluster?.informer(Namespaces).onChange(({ metadata }, gone) => {
    if (!gone) return;
    forgetProject(context.store, metadata?.uid ?? "").catch((error: unknown) =>
      context.log.warn({ err: error }, "cannot drop the short names of a deleted project"),
    );
  });
  return {
    resolver,
    resource: nameReviewResource(context, resolver, cluster?.kube),
    checkWorkload: (...write) => missing.checkWorkload(...write),
    checkTemplate: (...write) => missing.checkTemplate(...write),
  };
}
