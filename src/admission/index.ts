import type { Namespace, ServiceAccount } from "kubernetes-types/core/v1.js";
import { isSystemNamespace, PROJECT_LABEL } from "../images/platform-project.ts";
import { pullSecretName } from "../kube/pull-secret-name.ts";
import type { Handler } from "../support/http.ts";
import { WEBHOOK_PATHS } from "./paths.ts";
import { mutatingWebhook } from "./webhook.ts";

/** The webhooks, by path. With `claimAll`, every new namespace but the system's is a project. */
export function admissionHandlers(claimAll: boolean): Map<string, Handler> {
  return new Map([
    [
      WEBHOOK_PATHS.namespaces,
      mutatingWebhook<Namespace>((namespace) => (claimAll ? asProject(namespace) : namespace)),
    ],
    [
      WEBHOOK_PATHS.serviceAccounts,
      mutatingWebhook<ServiceAccount>((account, { namespace }) => withPullSecret(account, namespace)),
    ],
  ]);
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
