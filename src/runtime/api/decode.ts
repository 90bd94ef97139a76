import type { IncomingMessage } from "node:http";
import { z } from "zod";
import { apiVersionOf, type KubeObject } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import { giveWay } from "#core/support/fair-queue";
import { decodeText } from "#core/support/files";
import { limitedBody, STALLED_AFTER_MS } from "#core/support/http";
import { isJsonObject, type JsonObject, parseJson } from "#core/support/json";
import { hasManyValues } from "#core/support/json-pieces";
import { batches, type Pace, unpaced } from "#core/support/pace";
import { readAll } from "#core/support/streams";
import { badRequest, invalid, MAX_PROBLEMS } from "./errors.ts";
import { fieldSchema, type JsonSchema, toJsonSchema } from "./json-schema.ts";
import { emptiedList, takeLongLists } from "./long-lists.ts";
import type { Call, Endpoint } from "./resource.ts";
import { checkShape } from "./shape-limits.ts";
import { yamlTask } from "./yaml-body.ts";

/** The same limit as kube-apiserver's. */
export const MAX_BODY_BYTES = 3 * 1024 * 1024;
export const LARGE_BODY_BYTES = 64 * 1024;
/** Real objects take more bytes for each value, with its key. */
const BYTES_PER_VALUE = 12;
const ITEMS_PER_STEP = 100;

/** For `safeParse`. To list all that is wrong with a large document takes many times longer than to read it. */
export const FIRST_ISSUE_ONLY: object = { abortEarly: true };

export function mediaTypeOf(request: IncomingMessage): string {
  return request.headers["content-type"]?.split(";")[0]?.trim().toLowerCase() || "application/json";
}

export async function readBytes(request: IncomingMessage, limit: number): Promise<Buffer> {
  const tooLarge = () => new StatusError("RequestEntityTooLarge", `the request is over ${limit} bytes`);
  const { socket } = request;
  socket.setTimeout(STALLED_AFTER_MS);
  const bytes = await readAll(limitedBody(request, limit, tooLarge));
  socket.setTimeout(0);
  return bytes;
}

/** A small JSON body that may hold a secret, so the error quotes nothing of it. */
export async function readSecretJson<T>(request: IncomingMessage, schema: z.ZodType<T>, expected: string): Promise<T> {
  const body = await readBytes(request, LARGE_BODY_BYTES);
  try {
    return schema.parse(JSON.parse(body.toString()));
  } catch {
    throw badRequest(`expected ${expected}`);
  }
}

/** The body as JSON or YAML data, or undefined if there is none. A large one is decoded in the turns of `flow`. */
export async function readDocument(request: IncomingMessage, limit = MAX_BODY_BYTES, flow = ""): Promise<unknown> {
  const bytes = await readBytes(request, limit);
  if (bytes.length === 0) return undefined;

  const mediaType = mediaTypeOf(request);
  const format = /[/+](json|yaml)$/.exec(mediaType)?.[1];
  if (!format) throw new StatusError("UnsupportedMediaType", `${mediaType} is not supported; send JSON or YAML`);
  const pace = bytes.length > LARGE_BODY_BYTES ? () => giveWay(flow) : unpaced;
  const values = Math.floor(limit / BYTES_PER_VALUE);
  await pace();
  const text = decodeText(bytes);
  const document = parseBody(format === "json" ? text : await yamlTask(flow, text, { values, bytes: 2 * limit }));
  await pace();
  checkShape(document, values);
  await pace();
  return document;
}

function parseBody(json: string): unknown {
  try {
    return parseJson(json);
  } catch (error) {
    throw badRequest(`the request is not valid JSON: ${messageOf(error)}`);
  }
}

/** Checks a document against an endpoint's schema, and treats unknown fields as the call's `fieldValidation` says. */
export async function decodeObject<T extends KubeObject>(
  endpoint: Endpoint<T>,
  document: unknown,
  call: Call,
  pace: Pace,
): Promise<T> {
  const { type, schema, alsoAccepts = [] } = endpoint;
  const { rest, lists } = takeLongLists(document, schema);
  const sent = withoutNulls(rest, toJsonSchema(schema));
  if (!isJsonObject(sent)) throw badRequest(`the request must hold a ${type.kind} object`);
  const { apiVersion = apiVersionOf(type), kind = type.kind } = sent;
  if (kind !== type.kind || ![apiVersionOf(type), ...alsoAccepts].includes(String(apiVersion))) {
    throw badRequest(`expected a ${type.kind} of ${apiVersionOf(type)}, but got a ${kind} of ${apiVersion}`);
  }

  const name = isJsonObject(sent.metadata) ? String(sent.metadata.name ?? "") : call.name;
  const unknown: string[] = [];
  function parse<V>(schema: z.ZodType<V>, value: unknown, at: PropertyKey[]): V {
    const options = { ...(hasManyValues(value) && FIRST_ISSUE_ONLY), error: describeBigint };
    const { data, error } = schema.safeParse(value, options);
    if (error) {
      const problems = error.issues
        .slice(0, MAX_PROBLEMS)
        .map(({ path, message }) => ({ field: z.core.toDotPath([...at, ...path]), message }));
      throw invalid(type, name, problems);
    }
    if (unknown.length < MAX_PROBLEMS) unknown.push(...droppedFields(value, data, at));
    return data;
  }

  await pace();
  const data = parse(schema, sent, []);
  for (const list of lists) {
    const { path, items, itemSchema } = list;
    const parsed = emptiedList(data, list);
    for await (const some of batches(items, pace, ITEMS_PER_STEP)) {
      for (const item of some)
        parsed.push(parse(itemSchema, withoutNulls(item, toJsonSchema(itemSchema)), [...path, parsed.length]));
    }
  }
  reportUnknownFields(call, unknown);
  return { ...data, apiVersion: apiVersionOf(type), kind: type.kind };
}

function describeBigint(issue: z.core.$ZodRawIssue): string | undefined {
  const isTooLarge = issue.code === "invalid_type" && issue.expected === "number" && typeof issue.input === "bigint";
  return isTooLarge ? `${issue.input} is out of range` : undefined;
}

export function reportUnknownFields(call: Call, fields: string[]): void {
  const mode = call.query.get("fieldValidation") || "Warn";
  const complaints = fields.slice(0, MAX_PROBLEMS).map((field) => `unknown field "${field}"`);
  if (mode === "Strict" && fields.length > 0) throw badRequest(`strict decoding error: ${complaints.join(", ")}`);
  if (mode === "Warn") for (const complaint of complaints) call.warn(complaint);
}

/** The paths of the first fields in `sent` that did not make it into `kept`. */
export function droppedFields(sent: unknown, kept: unknown, from: PropertyKey[] = []): string[] {
  const [path, dropped]: [PropertyKey[], string[]] = [[...from], []];
  function compare(given: unknown, result: unknown): void {
    if (given === result) return;
    const isList = Array.isArray(given) && Array.isArray(result);
    if (!isList && !(isJsonObject(given) && isJsonObject(result))) return;
    for (const key of isList ? given.keys() : Object.keys(given)) {
      if (dropped.length === MAX_PROBLEMS) return;
      path.push(key);
      if (isList || Object.hasOwn(result, key)) compare((given as JsonObject)[key], (result as JsonObject)[key]);
      else dropped.push(z.core.toDotPath(path));
      path.pop();
    }
  }
  compare(sent, kept);
  return dropped;
}

/** Go clients write null for what is not set. In an embedded object of any kind, such as a Template's, it is data. */
export function withoutNulls(value: unknown, schema: JsonSchema = {}): unknown {
  if (schema["x-kubernetes-preserve-unknown-fields"]) return value;
  if (Array.isArray(value)) return value.map((item) => withoutNulls(item, schema.items));
  if (!isJsonObject(value)) return value;
  // A spread defines "__proto__" as a plain key, so that assigning to it then sets no prototype.
  const present = { ...value };
  for (const key of Object.keys(present)) {
    const child = present[key];
    if (child === null || child === undefined) delete present[key];
    else if (typeof child === "object") present[key] = withoutNulls(child, fieldSchema(schema, key));
  }
  return present;
}
