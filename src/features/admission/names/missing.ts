import type { PodTemplateSpec } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { ServiceAccounts } from "#core/kinds/kubernetes";
import { accountNameOf } from "#core/kinds/pod-spec";
import { StatusError } from "#core/kinds/status";
import { podTemplateOf, TRIGGERS_ANNOTATION, type Workload } from "#core/kinds/workloads";
import type { Cluster } from "#core/kube/cluster";
import { uniqueBy } from "#core/support/collections";
import { SECOND } from "#core/support/duration";
import type { Context } from "#runtime/controller/context";
import { layersAction } from "#services/registry/access";
import { newImagesOf } from "../pod-images.ts";
import { pullerOf } from "../pull-rights.ts";
import type { Admission } from "../webhook.ts";
import { wantsAnyStream } from "./pod-names.ts";
import type { NameRequest, NameResolver } from "./resolver.ts";

export type MissingPolicy = "warn" | "refuse";

/** Who writes a workload, and where. */
export type WorkloadWriter = Pick<Admission<Workload>, "namespace" | "user" | "warn">;

/** How long resolving may take: less than the time-out of the webhook for workloads. */
const RESOLVE_TIMEOUT_MS = 2 * SECOND;
const MAX_IMAGES = 20;

/** Tells whoever writes a workload of the images in it that are known not to exist. */
export function missingImages(
  context: Context,
  cluster: Cluster | undefined,
  resolver: NameResolver,
  policy: MissingPolicy,
) {
  /** Checks a workload, unless it has an owner, which was checked, or triggers, which replace its images. */
  async function checkWorkload(
    workload: Workload,
    before: Workload | undefined,
    writer: WorkloadWriter,
  ): Promise<void> {
    const { ownerReferences, annotations } = workload.metadata ?? {};
    if (ownerReferences?.length || annotations?.[TRIGGERS_ANNOTATION]) return;
    await checkTemplate(podTemplateOf(workload), before && podTemplateOf(before), writer);
  }

  async function checkTemplate(
    template: PodTemplateSpec = {},
    before: PodTemplateSpec | undefined,
    writer: WorkloadWriter,
  ) {
    const images = uniqueBy(newImagesOf(template.spec, before?.spec), ({ image }) => image).slice(0, MAX_IMAGES);
    const namespace = images.length > 0 ? await context.findNamespace(writer.namespace ?? "") : undefined;
    if (!isProject(namespace)) return;

    const request = requestFor(template, writer);
    const problems = await Promise.all(
      images.map(async ({ name, reference }) => {
        // The holds already warn of a digest that Berth's registry lacks.
        const isReported = policy === "warn" && reference?.digest && context.names.localize(reference);
        if (!reference || isReported) return [];
        const { missing, problem } = await resolver.resolve(reference, request);
        return missing ? [`the image of "${name}" does not exist: ${problem}`] : [];
      }),
    ).then((lists) => lists.flat());
    if (policy === "refuse" && problems.length > 0) throw new StatusError("Forbidden", problems.join("; "));
    for (const problem of problems) writer.warn(problem);
  }

  function requestFor(template: PodTemplateSpec, { namespace = "", user }: WorkloadWriter): NameRequest {
    const { spec } = template;
    const account = cluster?.informer(ServiceAccounts).get({ namespace, name: accountNameOf(spec) });
    const imagePullSecrets = spec?.imagePullSecrets?.length ? spec.imagePullSecrets : account?.imagePullSecrets;
    return {
      project: namespace,
      anyStream: wantsAnyStream(template),
      binding: false,
      deadline: performance.now() + RESOLVE_TIMEOUT_MS,
      maySee: (repository) => context.authority.allows(user, layersAction(repository, "pull")),
      secrets: pullerOf(cluster?.kube, namespace, { ...spec, imagePullSecrets }).secrets,
    };
  }

  return { checkWorkload, checkTemplate };
}
