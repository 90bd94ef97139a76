import type { Namespace } from "kubernetes-types/core/v1.js";
import { isProject, notAProject } from "#core/images/projects";
import { Namespaces } from "#core/kinds/kubernetes";
import type { ResourceType } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { ObjectTable } from "#core/store/objects";
import type { Db } from "#core/store/tables";
import type { FindNamespace } from "#runtime/controller/context";
import { notFound } from "./errors.ts";

/** The namespaces of a server that runs alone, or copies of its cluster's. */
export const namespaceTable = new ObjectTable<Namespace>(Namespaces.plural);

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

/**
 * Also gives a check for the transaction that adds an object, which refuses if the namespace has gone since. The
 * object would otherwise fall to the next project of that name.
 */
export async function enterNamespace(db: Db, find: FindNamespace, name: string, type: ResourceType) {
  const storedUid = async (db: Db) => (await namespaceTable.get(db, { name }))?.metadata?.uid;
  const before = await storedUid(db);
  const uid = (await requireActiveNamespace(find, name, type)).metadata?.uid ?? "";
  async function requireSame(db: Db): Promise<void> {
    // The copy of a cluster's namespace can be late.
    if (before === uid && (await storedUid(db)) !== uid) throw notFound(Namespaces, name);
  }
  return { uid, requireSame };
}
