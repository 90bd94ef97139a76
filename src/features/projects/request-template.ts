import type { ObjectMeta } from "kubernetes-types/meta/v1.js";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { type KubeObject, qualifiedName } from "#core/kinds/objects";
import { hasReason, StatusError } from "#core/kinds/status";
import { ObjectTable } from "#core/store/objects";
import type { Db } from "#core/store/tables";
import { parseJson } from "#core/support/json";
import { processTask } from "#features/templates/process";
import { type Template, Templates } from "#features/templates/schema";
import type { User } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import { type ProjectRequest, Projects } from "./schemas.ts";

/** The name that `oc adm create-bootstrap-project-template` gives. */
export const DEFAULT_TEMPLATE = "project-request";

const templateTable = new ObjectTable<Template>(qualifiedName(Templates));

/** The project and the other objects that the template makes of a request. Only a configured template must exist. */
export async function fromTemplate(
  db: Db,
  configured: string | undefined,
  { metadata, displayName = "", description = "" }: ProjectRequest,
  user: User,
): Promise<{ metadata: ObjectMeta; objects: KubeObject[] } | undefined> {
  const name = configured ?? DEFAULT_TEMPLATE;
  const faulty = (why: string) =>
    new StatusError("InternalError", `the project template ${PLATFORM_PROJECT}/${name} ${why}`);
  const template = await templateTable.get(db, { namespace: PLATFORM_PROJECT, name });
  if (!template && configured) throw faulty("does not exist");
  if (!template) return undefined;

  const values = new Map([
    ["PROJECT_NAME", metadata?.name],
    ["PROJECT_DISPLAYNAME", displayName],
    ["PROJECT_DESCRIPTION", description],
    ["PROJECT_ADMIN_USER", user.name],
    ["PROJECT_REQUESTING_USER", user.name],
  ]);
  const parameters = template.parameters?.map((one) => ({ ...one, value: values.get(one.name) ?? one.value }));
  const processed = await processTask(flowOf(user), { ...template, parameters }).catch((error: unknown) => {
    throw hasReason(error, "Invalid") ? faulty(`cannot be processed: ${error.message}`) : error;
  });
  const { objects } = parseJson<{ objects: KubeObject[] }>(processed);
  const [project, another] = objects.filter(isProjectObject);
  if (!project || another) throw faulty("must have exactly one Project");
  return { metadata: project.metadata ?? {}, objects: objects.filter((one) => one !== project) };
}

function isProjectObject({ apiVersion, kind }: KubeObject): boolean {
  return kind === Projects.kind && apiVersion === `${Projects.group}/${Projects.version}`;
}
