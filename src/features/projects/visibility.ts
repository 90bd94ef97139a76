import type { Namespace } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { keyOf } from "#core/kinds/objects";
import { type Action, type Authority, filterAllowed, type User } from "#runtime/auth/authority";

/** The right to see a project, which its admins, editors and viewers have. With no name, to see them all. */
export function seeProject(name: string | undefined): Action {
  return { verb: "get", group: "", resource: "namespaces", namespace: name, name };
}

/** Those of the namespaces that are projects which the user may see. */
export async function visibleOf(authority: Authority, user: User, namespaces: Namespace[]): Promise<Namespace[]> {
  const projects = namespaces.filter(isProject);
  if (projects.length > 1 && (await authority.allows(user, seeProject(undefined)))) return projects;
  return filterAllowed(authority, user, projects, (project) => seeProject(keyOf(project).name));
}
