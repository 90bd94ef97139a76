import type { Namespace } from "kubernetes-types/core/v1.js";
import { isProject, notAProject } from "#core/images/projects";
import { Namespaces } from "#core/kinds/kubernetes";
import type { ResourceType } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { FindNamespace } from "#runtime/controller/context";
import { notFound } from "./errors.ts";

/** Refuses a namespace that is missing, terminating or not a project. An aggregated server must check this itself. */
export async function requireActiveNamespace(
  find: FindNamespace,
  name: string,
  type: ResourceType,
): Promise<Namespace> {
  const namespace = await find(name);
  if (!namespace) throw notFound(Namespaces, name);
  if (!isProject(namespace))
    throw new StatusError("Forbidden", notAProject(name), { group: type.group, kind: type.plural });
  if (!namespace.metadata?.deletionTimestamp) return namespace;
  const message = `unable to create new content in namespace ${name} because it is being terminated`;
  const causes = [{ reason: "NamespaceTerminating", message, field: "metadata.namespace" }];
  throw new StatusError("Forbidden", message, { group: type.group, kind: type.plural, causes });
}
