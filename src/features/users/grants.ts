import { apiVersionOf } from "#core/kinds/objects";
import { notFound } from "#runtime/api/errors";
import { requireActiveNamespace } from "#runtime/api/namespaces";
import { pageOf } from "#runtime/api/paging";
import type { Resource } from "#runtime/api/resource";
import { type Action, authorize, filterAllowed } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import type { FrontDoor } from "./front-door.ts";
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

/** The Grant API. Behind a front door, a name with no colon means one of Berth's own users or groups, which must exist. */
export function grantResource(
  { authority, store, findNamespace }: Context,
  policy: RolePolicy,
  frontDoor: FrontDoor | undefined,
): Resource<GrantObject> {
  function withPrefix(grant: Grant): Grant {
    return frontDoor && !grant.name.includes(":") ? { ...grant, name: frontDoor.prefix + grant.name } : grant;
  }

  async function requireKnown({ kind, name }: Grant): Promise<void> {
    if (!frontDoor || name.includes(":")) return;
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
        if (!call.dryRun) await policy.grant(withPrefix(spec));
        return toObject(withPrefix(spec));
      },

      async delete(call) {
        const named = parseGrantName(call.name);
        await authorize(authority, call.user, manage(named?.project));
        const existing = (await policy.grants()).map(grantName);
        const grant = named && [withPrefix(named), named].find((one) => existing.includes(grantName(one)));
        if (!grant) throw notFound(Grants, call.name);
        if (!call.dryRun) await policy.revoke(grant);
        return undefined;
      },
    },
  };
}

function toObject(spec: Grant): GrantObject {
  return { apiVersion: apiVersionOf(Grants), kind: Grants.kind, metadata: { name: grantName(spec) }, spec };
}
