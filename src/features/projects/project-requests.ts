import { PLATFORM_PROJECT, PROJECT_LABEL } from "#core/images/projects";
import { ignore, success } from "#core/kinds/status";
import { alreadyExists, forbidden, invalid } from "#runtime/api/errors";
import type { Resource } from "#runtime/api/resource";
import type { User } from "#runtime/auth/authority";
import type { NamespaceStorage } from "./namespace-storage.ts";
import {
  DESCRIPTION,
  DISPLAY_NAME,
  namespaceNameProblem,
  type ProjectRequest,
  ProjectRequests,
  Projects,
  projectRequestSchema,
  REQUESTER,
  toProject,
} from "./schemas.ts";

const RESERVED = new RegExp(`^(openshift|kubernetes|kube|${PLATFORM_PROJECT})(-|$)`);

/** A step that makes a new project ready for use by the one who asked for it. */
export type ProjectInitializer = (project: string, requester: User) => Promise<void>;

export function projectRequestResource(
  namespaces: NamespaceStorage,
  makeAdmin: ProjectInitializer,
  awaitReady?: ProjectInitializer,
): Resource<ProjectRequest> {
  return {
    type: ProjectRequests,
    schema: projectRequestSchema,
    // `oc new-project` first lists, to learn whether it may create.
    requires: (action) => ({ ...action, verb: "create" }),
    storage: {
      probe: async () => success(),

      async create(call, { metadata: { name = "" } = {}, displayName = "", description = "" }) {
        const problem = name.length < 2 ? "must be at least 2 characters long" : namespaceNameProblem(name);
        if (problem) throw invalid(ProjectRequests, name, [{ field: "metadata.name", message: problem }]);
        const [, reserved] = RESERVED.exec(name) ?? [];
        if (reserved) throw forbidden(Projects, name, `cannot request a project starting with "${reserved}"`);

        const annotations = { [DISPLAY_NAME]: displayName, [DESCRIPTION]: description, [REQUESTER]: call.user.name };
        const metadata = { name, annotations, labels: { [PROJECT_LABEL]: "true" } };
        const namespace = await namespaces.create(call, { metadata }).catch(ignore("AlreadyExists"));
        if (!namespace) throw alreadyExists(Projects, name);
        if (call.dryRun) return toProject(namespace);
        try {
          await makeAdmin(name, call.user);
        } catch (error) {
          // Else the name would stay taken by a project that its requester can neither see nor delete.
          await namespaces.delete({ ...call, name }, { preconditions: { uid: namespace.metadata?.uid } });
          throw error;
        }
        await awaitReady?.(name, call.user);
        return toProject(namespace);
      },
    },
  };
}
