import type { RoleBinding, Subject } from "kubernetes-types/rbac/v1.js";
import { ClusterRoleBindings, ClusterRoles, RoleBindings, Roles } from "#core/kinds/kubernetes";
import { formatKey, keyOf, pathOf, type ResourceType } from "#core/kinds/objects";
import { hasReason, StatusError } from "#core/kinds/status";
import type { KubeClient, RequestOptions } from "#core/kube/client";
import { uniqueBy } from "#core/support/collections";
import type { User } from "#runtime/auth/authority";
import { RBAC } from "#runtime/auth/roles";
import { clusterRoleOf, grantableRole } from "./grantable.ts";
import { impersonating } from "./impersonation.ts";
import type { RolePolicy } from "./policy.ts";
import type { ResolvedBinding } from "./rbac.ts";
import { type Grant, grantName } from "./schemas.ts";

/** A RoleBinding, or with no namespace a ClusterRoleBinding. */
type AnyBinding = Omit<RoleBinding, "kind">;

/** The cluster's role bindings, whoever made them. They are read when asked for, which is seldom. */
export class ClusterPolicy implements RolePolicy {
  readonly #kube: KubeClient;

  constructor(kube: KubeClient) {
    this.#kube = kube;
  }

  async bindings(namespace: string | undefined): Promise<ResolvedBinding[]> {
    const [everywhere, local, clusterRoles, roles] = await Promise.all([
      this.#bindingsOf(undefined),
      namespace ? this.#bindingsOf(namespace) : [],
      this.#kube.list(ClusterRoles),
      namespace ? this.#kube.list(Roles, { namespace }) : { items: [] },
    ]);
    return [...everywhere, ...local].map(({ roleRef, subjects = [] }) => {
      const { items } = roleRef.kind === Roles.kind ? roles : clusterRoles;
      return { subjects, rules: items.find(({ metadata }) => metadata?.name === roleRef.name)?.rules ?? [] };
    });
  }

  async grants(): Promise<Grant[]> {
    return uniqueBy((await this.#allBindings()).flatMap(grantsOf), grantName);
  }

  async grant(grant: Grant): Promise<void> {
    const { project: namespace, kind, name } = grant;
    const existing = await this.#bindingsOf(namespace);
    if (existing.some((binding) => gives(binding, grant))) return;
    const role = clusterRoleOf(grant.role);
    // As in OpenShift, a project's first admin is in the binding "admin".
    const isFree = namespace && !existing.some(({ metadata }) => metadata?.name === role);
    const binding = {
      metadata: isFree ? { namespace, name: role } : { namespace, generateName: `${role}-` },
      roleRef: { apiGroup: RBAC, kind: ClusterRoles.kind, name: role },
      subjects: [{ apiGroup: RBAC, kind, name }],
    };
    await this.#kube.create(typeOf(binding), binding).catch((error: unknown) => {
      if (!hasReason(error, "AlreadyExists")) throw error;
      return this.grant(grant);
    });
  }

  async revoke(grant: Grant): Promise<void> {
    for (const binding of await this.#bindingsOf(grant.project)) {
      if (gives(binding, grant)) await this.#unbind(binding, grant);
    }
  }

  async forget(name: string, caller: User): Promise<void> {
    const user = { kind: "User", name };
    const left: string[] = [];
    for (const binding of await this.#allBindings()) {
      if (!binding.subjects?.some((subject) => isSame(subject, user))) continue;
      // The server may edit only the bindings of roles that it may give. The caller may be allowed more.
      await this.#unbind(binding, user)
        .catch(() => this.#unbind(binding, user, impersonating(caller)))
        .catch(() => left.push(`${typeOf(binding).kind} ${formatKey(keyOf(binding))}`));
    }
    if (left.length === 0) return;
    throw new StatusError(
      "Conflict",
      `${name} can no longer log in, but is still named in ${left.join(", ")}; a cluster admin can take them out with oc adm prune auth`,
    );
  }

  async #unbind(binding: AnyBinding, subject: Subject, headers?: RequestOptions["headers"]): Promise<void> {
    const subjects = binding.subjects?.filter((other) => !isSame(other, subject));
    const preconditions = { resourceVersion: binding.metadata?.resourceVersion };
    const path = pathOf(typeOf(binding), keyOf(binding));
    if (subjects?.length) await this.#kube.request("PUT", path, { body: { ...binding, subjects }, headers });
    else await this.#kube.delete(typeOf(binding), keyOf(binding), { preconditions });
  }

  async #bindingsOf(namespace: string | undefined): Promise<AnyBinding[]> {
    return (await this.#kube.list(typeOf({ metadata: { namespace } }), { namespace })).items;
  }

  async #allBindings(): Promise<AnyBinding[]> {
    const lists = await Promise.all([this.#kube.list(ClusterRoleBindings), this.#kube.list(RoleBindings)]);
    return lists.flatMap<AnyBinding>(({ items }) => items);
  }
}

function typeOf({ metadata }: Pick<AnyBinding, "metadata">): ResourceType<AnyBinding> {
  return metadata?.namespace ? RoleBindings : ClusterRoleBindings;
}

function isSame(a: Subject, b: Subject): boolean {
  return a.kind === b.kind && a.name === b.name;
}

function grantsOf({ metadata, roleRef, subjects = [] }: AnyBinding): Grant[] {
  const role = grantableRole(roleRef.name);
  if (!role || roleRef.kind !== ClusterRoles.kind || roleRef.name !== clusterRoleOf(role)) return [];
  return subjects.flatMap(({ kind, name }) =>
    kind === "User" || kind === "Group" ? [{ role, kind, name, project: metadata?.namespace }] : [],
  );
}

function gives(binding: AnyBinding, grant: Grant): boolean {
  return grantsOf(binding).map(grantName).includes(grantName(grant));
}
