import type { Secret } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { formatReference, type ImageReference } from "#core/images/reference";
import { Namespaces } from "#core/kinds/kubernetes";
import type { KubeObject } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import type { Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import type { LeaderContext } from "#runtime/controller/leader";
import type { ImportNames } from "#services/streams/imports/session";
import { importNames } from "./import-names.ts";
import { type MissingPolicy, missingImages } from "./missing.ts";
import { forgetProject } from "./owners.ts";
import { RESOLVE_TIMEOUT_MS, wantsAnyStream } from "./pod-names.ts";
import { type NameRequest, NameResolver, type NameSettings } from "./resolver.ts";
import { nameReviewResource } from "./review.ts";
import type { NameResolution, NameReview } from "./schema.ts";

/** The rule for short image names, for each part of the server that meets such a name. */
export interface ImageNames extends ReturnType<typeof missingImages> {
  resolver: NameResolver;
  resource: Resource<NameReview>;
  /** What a pod that is yet to be created would get for a name. */
  resolveForPod(reference: ImageReference, pod: FuturePod): Promise<NameResolution>;
  forImports: ImportNames;
}

interface FuturePod extends Pick<NameRequest, "maySee">, Partial<Pick<NameRequest, "binding">> {
  namespace: string;
  template: KubeObject;
  secrets: Secret[];
}

export function imageNamesOf(
  context: Context,
  cluster: Cluster | undefined,
  settings: NameSettings & { missing: MissingPolicy },
): ImageNames {
  const resolver = new NameResolver(context, settings);
  return {
    resolver,
    resource: nameReviewResource(context, resolver, cluster?.kube),
    async resolveForPod(reference, { namespace: project, template, secrets, maySee, binding = false }) {
      if (!isProject(await context.findNamespace(project)))
        return { image: formatReference(reference), missing: false, steps: [] };
      const request = { project, maySee, anyStream: wantsAnyStream(template), secrets: async () => secrets };
      return resolver.resolve(reference, { ...request, binding, deadline: performance.now() + RESOLVE_TIMEOUT_MS });
    },
    forImports: importNames(context, resolver, cluster?.kube),
    ...missingImages(context, cluster, resolver, settings.missing),
  };
}

export function forgetDeletedProjects({ store, log, signal }: LeaderContext, cluster: Cluster): void {
  cluster.informer(Namespaces).onChange(({ metadata }, gone) => {
    if (!gone) return;
    forgetProject(store, metadata?.uid ?? "").catch((error: unknown) =>
      log.warn({ err: error }, "cannot drop the short names of a deleted project"),
    );
  }, signal);
}
