import type { IncomingMessage } from "node:http";
import { qualifiedName } from "#core/kinds/objects";
import { badRequest } from "../errors.ts";
import { type Definitions, toJsonSchema } from "../json-schema.ts";
import type { Call, Resource } from "../resource.ts";
import { recordOwners, type Writer } from "./managers.ts";
import { Shape } from "./shape.ts";

const MAX_MANAGER_LENGTH = 128;

export function managerOf({ headers }: IncomingMessage, query: URLSearchParams): string {
  const named = query.get("fieldManager") ?? "";
  if (named.length > MAX_MANAGER_LENGTH)
    throw badRequest(`fieldManager may have at most ${MAX_MANAGER_LENGTH} characters`);
  return named || headers["user-agent"]?.split("/")[0]?.slice(0, MAX_MANAGER_LENGTH) || "unknown";
}

/** Records a writer as the owner of what it changes, in whichever stored object its call ends up writing. */
export function ownerRecorder(
  resources: Resource[],
  definitions: () => Promise<Definitions>,
  writer: Writer,
): NonNullable<Call["recordOwners"]> {
  return async (type, before, after) => {
    const resource = resources.find((known) => qualifiedName(known.type) === qualifiedName(type));
    if (!resource) return after;
    const shape = new Shape(toJsonSchema(resource.schema), await definitions());
    const { apply } = writer;
    const throughView = apply?.config?.kind !== type.kind;
    const entries = recordOwners(
      before,
      after,
      shape,
      apply && throughView ? { ...writer, apply: { force: apply.force } } : writer,
    );
    return { ...after, metadata: { ...after.metadata, managedFields: entries.length > 0 ? entries : undefined } };
  };
}
