import type { Namespace, ServiceAccount } from "kubernetes-types/core/v1.js";
import { isSystemNamespace, PROJECT_LABEL } from "#core/images/projects";
import { StatusError } from "#core/kinds/status";
import type { Workload } from "#core/kinds/workloads";
import { pullSecretName } from "#core/kube/pull-secret-name";
import type { Handler } from "#core/support/http";
import type { Log } from "#core/support/log";
import { CacheGuard } from "./cache-guard.ts";
import type { WebhookName, WebhookPaths } from "./paths.ts";
import { checkPod, checkPodAccess, completePod, type PodRules } from "./pods.ts";
import { type Mutation, mutatingWebhook, type Validation, validatingWebhook } from "./webhook.ts";

export interface AdmissionOptions {
  paths: WebhookPaths;
  log: Log;
  /** Set in the local cluster, where every new namespace but the system's is a project, and the kubelets are Berth's. */
  claimAll: boolean;
  pods: PodRules;
  keepTriggeredImages: Mutation<Workload>;
  admitWorkload: Validation<Workload>;
  admitProjectDeletion: Validation<Namespace>;
}

/** The webhooks, by path. */
export function admissionHandlers(options: AdmissionOptions): Map<string, Handler> {
  const { paths, log, claimAll, pods } = options;
  const guard = new CacheGuard(pods.context, claimAll);
  const webhooks: Record<WebhookName, Handler> = {
    namespaces: mutatingWebhook<Namespace>((namespace) => (claimAll ? asProject(namespace) : namespace)),
    serviceaccounts: mutatingWebhook<ServiceAccount>((account, { namespace }) => withPullSecret(account, namespace)),
    triggers: mutatingWebhook(options.keepTriggeredImages),
    "pod-defaults": mutatingWebhook(completePod(pods, guard)),
    "pod-rules": validatingWebhook(checkPod(pods, guard, options.admitWorkload)),
    "pod-access": validatingWebhook(checkPodAccess(pods)),
    workloads: validatingWebhook(options.admitWorkload),
    "project-deletion": validatingWebhook(options.admitProjectDeletion),
  };
  const names = Object.keys(webhooks) as WebhookName[];
  return new Map(names.map((name) => [paths(name), loggedAs(name, webhooks[name], log)]));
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
