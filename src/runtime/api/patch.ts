import jsonPatch, { type Operation } from "fast-json-patch";
import { StatusError } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import { isJsonObject, type JsonObject, toJson, viaPlainJson } from "#core/support/json";
import { hasManyValues } from "#core/support/json-pieces";
import { MAX_BODY_BYTES } from "./decode.ts";
import { badRequest } from "./errors.ts";
import type { Definitions, JsonSchema } from "./json-schema.ts";
import { strategicMerge } from "./strategic-merge.ts";
import { workerTask } from "./worker/task.ts";

const JSON_PATCH = "application/json-patch+json";
const MERGE_PATCH = "application/merge-patch+json";
const STRATEGIC_PATCH = "application/strategic-merge-patch+json";
export const APPLY_PATCH = "application/apply-patch+yaml";
export const PATCH_TYPES = [JSON_PATCH, MERGE_PATCH, STRATEGIC_PATCH, APPLY_PATCH];

/** The same limit as kube-apiserver's. */
const MAX_OPERATIONS = 10_000;

export function checkPatch(mediaType: string, patch: unknown): void {
  if (!PATCH_TYPES.includes(mediaType)) {
    throw new StatusError("UnsupportedMediaType", `a patch must be one of ${PATCH_TYPES.join(", ")}`);
  }
  if (mediaType === JSON_PATCH) {
    if (!Array.isArray(patch)) throw badRequest("a JSON patch must be a list of operations");
    if (patch.length > MAX_OPERATIONS) throw badRequest(`a JSON patch may have at most ${MAX_OPERATIONS} operations`);
  } else if (!isJsonObject(patch)) throw badRequest("a merge patch must be an object");
}

/** Applies a patch that has passed `checkPatch`, of any type but server-side apply. `current` stays as it was. */
export function applyPatch(
  current: object,
  patch: unknown,
  mediaType: string,
  schema: JsonSchema,
  definitions: Definitions,
): unknown {
  if (mediaType === MERGE_PATCH) return mergePatch(current, patch);
  if (mediaType === STRATEGIC_PATCH) return strategicMerge(toJson(current), patch as JsonObject, schema, definitions);
  return viaPlainJson([current, patch as Operation[]], applyOperations);
}

/** A copy can double an object, so a short JSON patch may be much work. */
export const patchTask = workerTask(
  import.meta.url,
  applyPatch,
  (current, patch) =>
    hasManyValues(current, patch) || (Array.isArray(patch) && patch.some((operation) => operation?.op === "copy")),
);

/** Applies a JSON merge patch (RFC 7386). */
export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isJsonObject(patch)) return patch;
  const merged = new Map(isJsonObject(target) ? Object.entries(target) : []);
  for (const [key, change] of Object.entries(patch)) {
    if (change === null) merged.delete(key);
    else merged.set(key, mergePatch(merged.get(key), change));
  }
  return Object.fromEntries(merged);
}

function applyOperations(document: object, operations: Operation[]): unknown {
  let result = document;
  let copiedBytes = 0;
  for (const [index, operation] of operations.entries()) {
    try {
      if (operation.op === "move" && operation.path.startsWith(`${operation.from}/`))
        throw new Error("a value cannot be moved into itself");
      // Each copy can double the document.
      if (operation.op === "copy")
        copiedBytes += JSON.stringify(jsonPatch.getValueByPointer(result, operation.from)).length;
      if (copiedBytes > MAX_BODY_BYTES) throw new Error(`it copies more than ${MAX_BODY_BYTES} bytes`);
      result = jsonPatch.applyOperation(result, operation, true).newDocument;
    } catch (error) {
      const [cause] = messageOf(error).split("\n");
      const where = `operation ${index + 1} of the JSON patch (${operation?.op} ${operation?.path})`;
      throw new StatusError("Invalid", `${where} failed: ${cause}`, {
        causes: [{ field: where, message: `${cause}` }],
      });
    }
  }
  return result;
}
