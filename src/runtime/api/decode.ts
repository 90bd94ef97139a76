import type { IncomingMessage } from "node:http";
import { z } from "zod";
import { apiVersionOf, type KubeObject } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import { decodeText } from "#core/support/files";
import { limitedBody } from "#core/support/http";
import { isJsonObject, parseJson } from "#core/support/json";
import { readAll } from "#core/support/streams";
import { badRequest, invalid } from "./errors.ts";
import { fieldSchema, type JsonSchema, toJsonSchema } from "./json-schema.ts";
import type { Call, Endpoint } from "./resource.ts";
import { parseYamlBody } from "./yaml-body.ts";

/** The same limit as kube-apiserver's. */
export const MAX_BODY_BYTES = 3 * 1024 * 1024;
const MAX_DEPTH = 100;

export function mediaTypeOf(request: IncomingMessage): string {
  return request.headers["content-type"]?.split(";")[0]?.trim().toLowerCase() || "application/json";
}

/** The body as JSON or YAML data, or undefined if there is none. */
export async function readDocument(request: IncomingMessage, limit = MAX_BODY_BYTES): Promise<unknown> {
  const tooLarge = () => new StatusError("RequestEntityTooLarge", `the request is over ${limit} bytes`);
  const bytes = await readAll(limitedBody(request, limit, tooLarge));
  if (bytes.length === 0) return undefined;

  const mediaType = mediaTypeOf(request);
  const format = /[/+](json|yaml)$/.exec(mediaType)?.[1];
  if (!format) throw new StatusError("UnsupportedMediaType", `${mediaType} is not supported; send JSON or YAML`);
  let document: unknown;
  try {
    document = (format === "json" ? parseJson : parseYamlBody)(decodeText(bytes));
  } catch (error) {
    throw badRequest(`the request is not valid ${format.toUpperCase()}: ${messageOf(error)}`);
  }
  checkShape(document);
  return document;
}

/** Refuses data that could not be stored and served as it came. */
export function checkShape(value: unknown, depthLeft = MAX_DEPTH): void {
  if (typeof value === "number" && !Number.isFinite(value))
    throw badRequest("the request has a number that is out of range");
  if (typeof value !== "object" || value === null) return;
  if (depthLeft === 0) throw badRequest(`the request is nested more than ${MAX_DEPTH} levels deep`);
  if (Object.hasOwn(value, "__proto__")) throw badRequest('"__proto__" cannot be used as a key');
  for (const child of Object.values(value)) checkShape(child, depthLeft - 1);
}

/** Checks a document against an endpoint's schema, and treats unknown fields as the call's `fieldValidation` says. */
export function decodeObject<T extends KubeObject>(endpoint: Endpoint<T>, document: unknown, call: Call): T {
  const { type, schema, alsoAccepts = [] } = endpoint;
  const sent = withoutNulls(document, toJsonSchema(schema));
  if (!isJsonObject(sent)) throw badRequest(`the request must hold a ${type.kind} object`);
  const { apiVersion = apiVersionOf(type), kind = type.kind } = sent;
  if (kind !== type.kind || ![apiVersionOf(type), ...alsoAccepts].includes(String(apiVersion))) {
    throw badRequest(`expected a ${type.kind} of ${apiVersionOf(type)}, but got a ${kind} of ${apiVersion}`);
  }

  const { data, error } = schema.safeParse(sent, { error: describeBigint });
  if (error) {
    const name = isJsonObject(sent.metadata) ? String(sent.metadata.name ?? "") : call.name;
    const problems = error.issues.map(({ path, message }) => ({ field: z.core.toDotPath(path), message }));
    throw invalid(type, name, problems);
  }
  reportUnknownFields(call, droppedFields(sent, data));
  return { ...data, apiVersion: apiVersionOf(type), kind: type.kind };
}

function describeBigint(issue: z.core.$ZodRawIssue): string | undefined {
  const isTooLarge = issue.code === "invalid_type" && issue.expected === "number" && typeof issue.input === "bigint";
  return isTooLarge ? `${issue.input} is out of range` : undefined;
}

export function reportUnknownFields(call: Call, fields: string[]): void {
  const mode = call.query.get("fieldValidation") || "Warn";
  const complaints = fields.slice(0, 20).map((field) => `unknown field "${field}"`);
  if (mode === "Strict" && fields.length > 0) throw badRequest(`strict decoding error: ${complaints.join(", ")}`);
  if (mode === "Warn") for (const complaint of complaints) call.warn(complaint);
}

/** The paths of the fields in `sent` that did not make it into `kept`. */
export function droppedFields(sent: unknown, kept: unknown, path: PropertyKey[] = []): string[] {
  if (Array.isArray(sent) && Array.isArray(kept)) {
    return sent.flatMap((item, index) => droppedFields(item, kept[index], [...path, index]));
  }
  if (!isJsonObject(sent) || !isJsonObject(kept)) return [];
  return Object.entries(sent).flatMap(([key, value]) =>
    Object.hasOwn(kept, key) ? droppedFields(value, kept[key], [...path, key]) : [z.core.toDotPath([...path, key])],
  );
}

/** Go clients write null for what is not set. In an embedded object of any kind, such as a Template's, it is data. */
export function withoutNulls(value: unknown, schema: JsonSchema = {}): unknown {
  if (schema["x-kubernetes-preserve-unknown-fields"]) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, schema.items));
  if (!isJsonObject(value)) return value;
  const present = Object.entries(value).filter(([, child]) => child !== null && child !== undefined);
  return Object.fromEntries(present.map(([key, child]) => [key, withoutNulls(child, fieldSchema(schema, key))]));
}
