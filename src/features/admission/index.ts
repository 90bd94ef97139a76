import type { Namespace, ServiceAccount } from "kubernetes-types/core/v1.js";
import { isProject, isSystemNamespace, PROJECT_LABEL } from "#core/images/projects";
import { StatusError } from "#core/kinds/status";
import type { Workload } from "#core/kinds/workloads";
import type { Cluster } from "#core/kube/cluster";
import { pullSecretName } from "#core/kube/pull-secret-name";
import type { Handler } from "#core/support/http";
import type { Log } from "#core/support/log";
import { keepWorkloadImages } from "#features/apps/triggers/annotation";
import { checkUnidleTargets } from "#features/idling/admission";
import { checkIngressRights } from "#features/ingress/admission";
import type { DeletionGuard } from "#features/projects/namespace-storage";
import { sccAdmissionOf } from "#features/security/index";
import { objectWarnings } from "#features/warnings/objects";
import { workloadWarnings } from "#features/warnings/workloads";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { onCluster, type Runnable } from "#runtime/controller/leader";
import { admitWorkload } from "#services/holds/admission";
import type { PullThrough } from "#services/registry/pull-through";
import { CacheGuard } from "./cache-guard.ts";
import { forgetDeletedProjects, type ImageNames } from "./names/index.ts";
import { resolveTemplateNames } from "./names/template-names.ts";
import { type WebhookName, webhookPaths } from "./paths.ts";
import { checkPod, checkPodAccess, completePod, type PodCopies } from "./pods.ts";
import { startPullHistory } from "./pull-history-controller.ts";
import { mutatingWebhook, type Validation, validatingWebhook } from "./webhook.ts";

type Dependencies = FeatureDependencies & {
  imageNames: ImageNames;
  guardDeletion: DeletionGuard;
  pullThrough: PullThrough;
  copies?: PodCopies;
};

export async function feature(dependencies: Dependencies): Promise<Feature> {
  const { mode, cluster, imageNames, pullThrough } = dependencies;
  const pullHistory: Runnable<Cluster> = (context, cluster) => startPullHistory(context, cluster, pullThrough.outside);
  return {
    resources: [imageNames.resource],
    controllers: [forgetDeletedProjects, ...(mode === "installed" ? [pullHistory] : [])].map(onCluster),
    webhooks: cluster && (await webhooksOf(dependencies, cluster)),
  };
}

async function webhooksOf(dependencies: Dependencies, cluster: Cluster): Promise<Map<string, Handler>> {
  const { mode, context, ca, imageNames, guardDeletion, copies } = dependencies;
  // In the local cluster every new namespace but the system's is a project, and the kubelets are Berth's.
  const isLocal = mode === "local";
  const constraints = await sccAdmissionOf(context, cluster);
  const pods = { context, kube: cluster.kube, constraints, resolver: imageNames.resolver, copies };
  const guard = new CacheGuard(context, isLocal);
  const checkWorkload: Validation<Workload> = async (write) => {
    const warnings = workloadWarnings(write.object);
    if (warnings.length > 0 && isProject(await context.findNamespace(write.namespace ?? "")))
      warnings.forEach(write.warn);
    await admitWorkload(context, write);
    await imageNames.checkWorkload(write.object, write.oldObject, write);
  };
  const warningsOf = objectWarnings({ ...dependencies, cluster });
  const webhooks: Record<WebhookName, Handler> = {
    namespaces: mutatingWebhook<Namespace>((namespace) => (isLocal ? asProject(namespace) : namespace)),
    serviceaccounts: mutatingWebhook<ServiceAccount>((account, { namespace }) => withPullSecret(account, namespace)),
    triggers: mutatingWebhook<Workload>((workload, { oldObject }) =>
      keepWorkloadImages(workload, oldObject ?? undefined),
    ),
    "template-names": mutatingWebhook(resolveTemplateNames(imageNames.resolver)),
    "pod-defaults": mutatingWebhook(completePod(pods, guard)),
    "pod-rules": validatingWebhook(checkPod(pods, guard, checkWorkload)),
    "pod-access": validatingWebhook(checkPodAccess(pods), "NotFound"),
    workloads: validatingWebhook(checkWorkload),
    idling: validatingWebhook(checkUnidleTargets(context.authority)),
    warnings: validatingWebhook(async ({ object, warn }) => (await warningsOf(object)).forEach(warn)),
    ingresses: validatingWebhook(checkIngressRights(context, cluster.kube)),
    "project-deletion": validatingWebhook<Namespace>((deletion) => guardDeletion(deletion.object, deletion)),
  };
  const paths = webhookPaths(ca.key);
  const names = Object.keys(webhooks) as WebhookName[];
  return new Map(names.map((name) => [paths(name), loggedAs(name, webhooks[name], context.log)]));
}

/** The router would log a failure with its path, which is a secret. */
function loggedAs(webhook: WebhookName, handler: Handler, log: Log): Handler {
  return (request, response) =>
    handler(request, response).catch((error: unknown) => {
      if (error instanceof StatusError) throw error;
      log.error({ err: error, webhook }, "an admission failed");
      throw new StatusError("InternalError", "an internal error occurred");
    });
}

function asProject(namespace: Namespace): Namespace {
  const { name, generateName = "", labels } = namespace.metadata ?? {};
  if (isSystemNamespace(name ?? generateName)) return namespace;
  return { ...namespace, metadata: { ...namespace.metadata, labels: { [PROJECT_LABEL]: "true", ...labels } } };
}

/** A pod copies its account's pull secrets once, so one made an instant after the account would never get it. */
function withPullSecret(account: ServiceAccount, namespace: string | undefined): ServiceAccount {
  if (!account.metadata?.name) return account;
  const name = pullSecretName({ namespace, name: account.metadata.name });
  const others = account.imagePullSecrets?.filter((secret) => secret.name !== name) ?? [];
  return { ...account, imagePullSecrets: [...others, { name }] };
}
