import { apiVersionOf } from "#core/kinds/objects";
import { notFound } from "#runtime/api/errors";
import { requireActiveNamespace } from "#runtime/api/namespaces";
import { pageOf } from "#runtime/api/paging";
import type { Resource } from "#runtime/api/resource";
import { type Action, authorize, filterAllowed } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { OPERATOR_ROLES } from "./grantable.ts";
import type { RolePolicy } from "./policy.ts";
import {
  EVERY_PROJECT,
  type Grant,
  type GrantObject,
  Grants,
  Groups,
  grantName,
  grantSchema,
  parseGrantName,
  Users,
} from "./schemas.ts";
import { groupTable, userTable } from "./tables.ts";

/** The right to give, take and see the stock roles, which a project's admin has there. */
function manage(project: string | undefined): Action {
  return { verb: "grant", group: "berth.dev", resource: "roles", namespace: project };
}

/** The Grant API. With `onlyOwnUsers`, Berth has the only identities, so an unknown name is refused. */
export function grantResource(
  { authority, store, findNamespace }: Context,
  policy: RolePolicy,
  onlyOwnUsers: boolean,
): Resource<GrantObject> {
  async function requireKnown({ kind, name }: Grant): Promise<void> {
    if (!onlyOwnUsers || name.includes(":")) return;
    const [type, table] = kind === "User" ? [Users, userTable] : [Groups, groupTable];
    if (!(await table.get(store.db, { name }))) throw notFound(type, name);
  }

  return {
    type: Grants,
    schema: grantSchema,
    columns: [
      { name: "Subject", cell: ({ spec }) => `${spec.kind} ${spec.name}` },
      { name: "Role", cell: ({ spec }) => spec.role },
      { name: "Project", cell: ({ spec }) => spec.project ?? EVERY_PROJECT },
    ],
    // The project is in the grant, so each method does the authorizing.
    requires: (action) => (action.verb === "deletecollection" ? action : undefined),
    storage: {
      async list({ user }, query) {
        const all = await policy.grants();
        const projects = new Set(
          await filterAllowed(authority, user, [...new Set(all.map(({ project }) => project))], manage),
        );
        return pageOf(all.filter(({ project }) => projects.has(project)).map(toObject), "0", query);
      },

      async create(call, { spec }) {
        await authorize(authority, call.user, manage(OPERATOR_ROLES.includes(spec.role) ? undefined : spec.project));
        if (spec.project) await requireActiveNamespace(findNamespace, spec.project, Grants);
        await requireKnown(spec);
        if (!call.dryRun) await policy.grant(spec);
        return toObject(spec);
      },

      async delete(call) {
        const grant = parseGrantName(call.name);
        await authorize(authority, call.user, manage(grant?.project));
        if (!grant || !(await policy.grants()).map(grantName).includes(call.name)) throw notFound(Grants, call.name);
        if (!call.dryRun) await policy.revoke(grant);
        return undefined;
      },
    },
  };
}

function toObject(spec: Grant): GrantObject {
  return { apiVersion: apiVersionOf(Grants), kind: Grants.kind, metadata: { name: grantName(spec) }, spec };
}
