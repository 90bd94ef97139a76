import type { Secret } from "kubernetes-types/core/v1.js";
import { parseReference } from "#core/images/reference";
import { StatusError } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import type { Context } from "#runtime/controller/context";
import { listPullSecrets } from "#runtime/registry-client/pull-secrets";
import { layersAction } from "#services/registry/access";
import type { ImportNames } from "#services/streams/imports/session";
import { RESOLVE_TIMEOUT_MS } from "./pod-names.ts";
import type { NameResolver } from "./resolver.ts";

/**
 * Resolves short names for imports. The rule only picks the name's owner, which the import then asks itself, even if it
 * lacked the tag or did not answer: an import has more logins than a pod, and retries failures.
 */
export function importNames({ authority, names }: Context, resolver: NameResolver, kube?: KubeClient): ImportNames {
  return ({ project, stream, user, dryRun }) => {
    let secrets: Promise<Secret[]> | undefined;
    return async (reference) => {
      const {
        steps,
        image = "",
        problem = "",
      } = await resolver.resolve(reference, {
        project,
        anyStream: false,
        exceptStream: stream,
        binding: !dryRun,
        deadline: performance.now() + RESOLVE_TIMEOUT_MS,
        maySee: (repository) => authority.allows(user, layersAction(repository, "pull")),
        secrets: () => (secrets ??= listPullSecrets(kube, project)),
      });
      const last = steps.at(-1);
      if (!last || last.outcome === "no-repository") throw new StatusError("NotFound", problem);
      if (last.outcome === "skipped") return parseReference(image);
      return parseReference(last.source === "stream" ? `${names.internal}/${project}/${last.name}` : last.name);
    };
  };
}
