import type { Namespace } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { ignore } from "#core/kinds/status";
import { type FieldProblem, notFound, refuseInvalid } from "#runtime/api/errors";
import { checkPreconditions } from "#runtime/api/metadata";
import { pageOf } from "#runtime/api/paging";
import type { Call, Resource } from "#runtime/api/resource";
import type { Context } from "#runtime/controller/context";
import type { NamespaceStorage } from "./namespace-storage.ts";
import { watchProjects } from "./project-watch.ts";
import { DESCRIPTION, DISPLAY_NAME, type Project, Projects, projectSchema, toProject } from "./schemas.ts";
import { seeProject, visibleOf } from "./visibility.ts";

export function projectResource({ authority }: Context, namespaces: NamespaceStorage): Resource<Project> {
  async function get(call: Call): Promise<Project> {
    const namespace = await namespaces.get(call).catch(ignore("NotFound"));
    if (!namespace || !isProject(namespace)) throw notFound(Projects, call.name);
    return toProject(namespace);
  }

  return {
    type: Projects,
    schema: projectSchema,
    selectableFields: ["status.phase"],
    columns: [
      { name: "Display Name", cell: ({ metadata }) => metadata?.annotations?.[DISPLAY_NAME] ?? "" },
      { name: "Status", cell: ({ status }) => status?.phase ?? "" },
    ],

    // Everyone has the verbs on `projects` itself, since Kubernetes cannot grant them for one project. So the check
    // is on other resources, in that project; lists and watches are filtered instead.
    requires({ verb, name }) {
      if (verb === "list" || verb === "watch") return undefined;
      return verb === "get"
        ? seeProject(name)
        : { verb, group: "berth.dev", resource: "projects", namespace: name, name };
    },

    storage: {
      get,

      async list(call, query) {
        const { items, metadata } = await namespaces.list(call, { selector: query.selector });
        return pageOf(
          (await visibleOf(authority, call.user, items)).map(toProject),
          metadata.resourceVersion ?? "",
          query,
        );
      },

      watch: (call, query) => watchProjects(authority, namespaces, call, query),

      async update(call, edit) {
        await get(call);
        const updated = await namespaces.update(call, async (namespace) => {
          const sent = await edit(toProject(namespace));
          checkPreconditions(Projects, namespace, sent.metadata);
          refuseInvalid(Projects, call.name, forbiddenChanges(namespace, sent));
          return { ...namespace, metadata: { ...namespace.metadata, annotations: sent.metadata?.annotations } };
        });
        return toProject(updated);
      },

      async delete(call, { preconditions }) {
        await get(call);
        await namespaces.delete(call, { preconditions });
        // `oc delete` waits for the end only if it is shown a project that is still there.
        return get(call).catch(ignore("NotFound"));
      },
    },
  };
}

/** Labels and other annotations decide what a namespace's pods may do, so they are not its admin's to change. */
function forbiddenChanges(before: Namespace, after: Project): FieldProblem[] {
  return (["labels", "annotations"] as const).flatMap((part) => {
    const [was, is] = [before.metadata?.[part] ?? {}, after.metadata?.[part] ?? {}];
    const editable = part === "annotations" ? [DISPLAY_NAME, DESCRIPTION] : [];
    return Object.keys({ ...was, ...is })
      .filter((key) => was[key] !== is[key] && !editable.includes(key))
      .map((key) => ({
        field: `metadata.${part}[${key}]`,
        message: "cannot be changed through a project; edit the namespace",
      }));
  });
}
