import type { RoleBinding, Subject } from "kubernetes-types/rbac/v1.js";
import { isProject, isSystemNamespace, PROJECT_LABEL } from "#core/images/projects";
import { Namespaces, RoleBindings, ServiceAccounts } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { waitFor } from "#core/support/wait";
import { RBAC } from "#runtime/auth/roles";
import type { Context } from "#runtime/controller/context";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import type { AwaitReady } from "./project-factory.ts";
import { hasPullSecret } from "./pull-secrets.ts";
import { seeProject } from "./visibility.ts";

const SERVICE_ACCOUNTS = ["default", "builder", "deployer"];
export const DEFAULT_BINDING = "berth.dev/default-binding";

function defaultBindings(namespace: string): RoleBinding[] {
  const account = (name: string) => ({ kind: "ServiceAccount", namespace, name });
  const everyAccount = { apiGroup: RBAC, kind: "Group", name: `system:serviceaccounts:${namespace}` };
  return [
    binding(namespace, "system:image-pullers", "system:image-puller", everyAccount),
    binding(namespace, "system:image-builders", "system:image-builder", account("builder")),
    binding(namespace, "system:deployers", "system:deployer", account("deployer")),
  ];
}

function binding(namespace: string, name: string, role: string, subject: Subject): RoleBinding {
  return {
    metadata: { namespace, name, labels: { [DEFAULT_BINDING]: "true" } },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: role },
    subjects: [subject],
  };
}

/**
 * Gives every project its service accounts and role bindings. With `claimAll`, as in the local cluster, it also makes
 * every namespace but the system's a project.
 */
export function startProjectController(context: LeaderContext, cluster: Cluster, claimAll: boolean): void {
  const { kube } = cluster;
  const namespaces = cluster.informer(Namespaces);
  const accounts = cluster.informer(ServiceAccounts);
  const bindings = cluster.informer(RoleBindings, { labelSelector: DEFAULT_BINDING });

  async function reconcile({ name }: ObjectKey): Promise<undefined> {
    const namespace = namespaces.get({ name });
    if (!namespace || namespace.metadata?.deletionTimestamp) return;
    if (!isProject(namespace)) {
      const label = { metadata: { labels: { [PROJECT_LABEL]: "true" } } };
      if (claimAll && !isSystemNamespace(name)) await kube.patch(Namespaces, { name }, label);
      return;
    }
    const newAccounts = SERVICE_ACCOUNTS.map((account) => ({ namespace: name, name: account })).filter(
      (key) => !accounts.get(key),
    );
    const newBindings = defaultBindings(name).filter((one) => !bindings.get(keyOf(one)));
    const creations = [
      ...newAccounts.map((metadata) => kube.create(ServiceAccounts, { metadata })),
      ...newBindings.map((one) => kube.create(RoleBindings, one)),
    ];
    await Promise.all(creations.map((creation) => creation.catch(ignore("AlreadyExists"))));
  }
  const ifLost = ({ metadata }: KubeObject, gone: boolean) => gone && { name: metadata?.namespace ?? "" };
  const watches = [watch(namespaces), watch(accounts, ifLost), watch(bindings, ifLost)];
  startController(context, { name: "projects", watches, reconcile });
}

export function projectReadiness({ authority }: Context, cluster: Cluster): AwaitReady {
  const accounts = cluster.informer(ServiceAccounts);
  return async (project, member) => {
    const hasBindings = async () => {
      // By name, since a project template may have made them, without the label.
      const names = (await cluster.kube.list(RoleBindings, { namespace: project })).items.map((one) => keyOf(one).name);
      return defaultBindings(project).every((one) => names.includes(keyOf(one).name));
    };
    const isReady = async () =>
      hasPullSecret(accounts.get({ namespace: project, name: "default" })) &&
      (await hasBindings()) &&
      (!member || authority.allows(member, seeProject(project)));
    await waitFor(`the project ${project} to be ready`, isReady, { timeoutMs: 30_000, intervalMs: 10 });
  };
}
