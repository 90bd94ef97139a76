import type { APIResourceList } from "kubernetes-types/meta/v1.js";
import type { RoleBinding } from "kubernetes-types/rbac/v1.js";
import { z } from "zod";
import { ResourceQuotas, RoleBindings } from "#core/kinds/kubernetes";
import { apiVersionOf, type KubeObject, keyOf, pathOf, resourceType } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { SECOND } from "#core/support/duration";
import { Failure, messageOf } from "#core/support/errors";
import { waitFor } from "#core/support/wait";
import { grantableRole } from "#features/users/grantable";
import { impersonating } from "#features/users/impersonation";
import type { RolePolicy } from "#features/users/policy";
import { withoutNulls } from "#runtime/api/decode";
import { type Resource, systemCall } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import { SYSTEM_USER } from "#runtime/auth/authority";

/** Puts objects in a new project, with all rights: in the cluster, or in the store. */
export interface ObjectCreator {
  makeAdmin(project: string, user: string): Promise<void>;
  create(object: KubeObject): Promise<void>;
  /** Kubernetes enforces a quota only once its controller has seen it. */
  awaitQuotas?(project: string): Promise<void>;
}

const QUOTA_PATIENCE = { timeoutMs: 10 * SECOND, intervalMs: 20 };

export function isBinding(
  object: KubeObject,
): object is KubeObject & Partial<Pick<RoleBinding, "roleRef" | "subjects">> {
  return object.kind === RoleBindings.kind;
}

function adminMaker(policy: RolePolicy): ObjectCreator["makeAdmin"] {
  return (project, name) => policy.grant({ project, role: "admin", kind: "User", name });
}

export function clusterCreator({ kube, log }: Cluster, policy: RolePolicy): ObjectCreator {
  return {
    makeAdmin: adminMaker(policy),

    async create(object) {
      const { apiVersion = "", kind = "" } = object;
      const discovery = `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
      const served = await kube.request<APIResourceList>("GET", discovery).catch(ignore("NotFound"));
      // Of two resources with one kind, clients take the last.
      const resource = served?.resources?.findLast((one) => one.kind === kind && !one.name.includes("/"));
      if (!resource?.namespaced) throw new Failure(`the cluster has no namespaced kind ${kind} in ${apiVersion}`);
      const type = resourceType(apiVersion, kind, resource.name, "namespaced");
      const path = pathOf(type, { namespace: keyOf(object).namespace });
      // The server's own role cannot name every kind that a template may have.
      await kube.request("POST", path, { body: object, headers: impersonating(SYSTEM_USER) });
    },

    async awaitQuotas(namespace) {
      const areSeen = async () =>
        (await kube.list(ResourceQuotas, { namespace })).items.every(({ spec, status }) => !spec?.hard || status?.hard);
      await waitFor(`the quotas of ${namespace}`, areSeen, QUOTA_PATIENCE).catch((error) => log.warn(messageOf(error)));
    },
  };
}

/** With no cluster, a binding becomes grants, and only Berth's own kinds exist. */
export function storeCreator(resources: readonly Resource[], policy: RolePolicy): ObjectCreator {
  return {
    makeAdmin: adminMaker(policy),

    async create(object) {
      const { namespace } = keyOf(object);
      if (isBinding(object)) {
        const role = object.roleRef?.kind === "ClusterRole" && grantableRole(object.roleRef.name);
        if (!role) throw new Failure("with no cluster, only the roles of berth user grant can be bound");
        for (const { kind, name } of object.subjects ?? [])
          if (kind === "User" || kind === "Group") await policy.grant({ project: namespace, role, kind, name });
        return;
      }
      const resource = resources.find(
        ({ type, storage }) =>
          type.kind === object.kind && apiVersionOf(type) === object.apiVersion && storage instanceof StoredObjects,
      );
      if (!resource?.type.namespaced) throw new Failure("with no cluster, a project cannot have this kind");
      const { data, error } = resource.schema.safeParse(withoutNulls(object));
      if (error) throw new Failure(z.prettifyError(error));
      await resource.storage.create?.(systemCall({ namespace }), data);
    },
  };
}
