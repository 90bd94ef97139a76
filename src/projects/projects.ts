import type { Namespace } from "kubernetes-types/core/v1.js";
import type { Action } from "../api/authority.ts";
import type { Context } from "../api/context.ts";
import { type FieldProblem, invalid, notFound } from "../api/errors.ts";
import { checkPreconditions } from "../api/metadata.ts";
import { pageOf } from "../api/paging.ts";
import type { Call, Resource } from "../api/resource.ts";
import { keyOf } from "../kube/objects.ts";
import { ignore } from "../kube/status.ts";
import type { NamespaceStorage } from "./namespace-storage.ts";
import { DESCRIPTION, DISPLAY_NAME, isProject, type Project, Projects, projectSchema, toProject } from "./schemas.ts";

/** The right to see a project, which every role in it has. */
export function seeProject(name: string | undefined): Action {
  return { verb: "get", group: "", resource: "namespaces", namespace: name, name };
}

export function projectResource({ authority }: Context, namespaces: NamespaceStorage): Resource<Project> {
  const maySee = ({ user }: Call, namespace: Namespace) => authority.allows(user, seeProject(keyOf(namespace).name));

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
        const seesAll = await authority.allows(call.user, seeProject(undefined));
        const visible: Project[] = [];
        for (const namespace of items.filter(isProject)) {
          if (seesAll || (await maySee(call, namespace))) visible.push(toProject(namespace));
        }
        return pageOf(visible, metadata.resourceVersion ?? "", query);
      },

      async *watch(call, query) {
        // A deleted project has lost its role bindings, so the end of one that was seen is told without asking.
        const { items } = await namespaces.list(call, { selector: query.selector });
        const seen = new Set<string>();
        for (const namespace of items) if (await maySee(call, namespace)) seen.add(keyOf(namespace).name);
        for await (const { type, object } of namespaces.watch(call, query)) {
          const { name } = keyOf(object);
          const visible =
            type === "BOOKMARK" || (type === "DELETED" && seen.delete(name)) || (await maySee(call, object));
          if (visible && type !== "DELETED") seen.add(name);
          if (visible) yield { type, object: toProject(object) };
        }
      },

      async update(call, edit) {
        await get(call);
        const updated = await namespaces.update(call, async (namespace) => {
          const sent = await edit(toProject(namespace));
          checkPreconditions(Projects, namespace, sent.metadata);
          const problems = forbiddenChanges(namespace, sent);
          if (problems.length > 0) throw invalid(Projects, call.name, problems);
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
