import type { IncomingMessage, ServerResponse } from "node:http";
import { fingerprint } from "#core/support/cache";
import { sendJson } from "#core/support/http";
import type { User } from "#runtime/auth/authority";
import { type Definitions, type JsonSchema, referencedBy, refTo, targetOf } from "./json-schema.ts";
import { API_INFO, type Dialect, definitionsOf, pathsOf } from "./openapi.ts";
import type { Resource } from "./resource.ts";

// The cluster's API server merges this document into its own, which Argo CD, Helm and Terraform read. One schema that
// their parser refuses would break them for every kind, so only the keywords that it knows are passed on.

const PROTOBUF = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
const AGGREGATOR = "system:aggregator";
const OBJECT_META = "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta";
const TYPES: unknown[] = ["object", "array", "string", "integer", "number", "boolean"];

const OPENAPI_2: Dialect = {
  parameter: (name, place) => ({ name, in: place, type: "string" }),
  write: (definition, consumes, parameters) => ({
    consumes,
    parameters: [{ name: "body", in: "body", required: true, schema: reference(definition) }, ...parameters],
  }),
};

/** Serves `/openapi/v2`. */
export function openApi2Handler(resources: Resource[], kubernetesDefinitions: () => Promise<Definitions>) {
  let forAggregator: object | undefined;
  let etag: string | undefined;

  return async (request: IncomingMessage, response: ServerResponse, user: User): Promise<void> => {
    // Clients that find no v2 document give up; an empty one sends them on to v3.
    if (request.headers.accept?.includes("protobuf")) {
      return void response.writeHead(200, { "content-type": PROTOBUF }).end();
    }
    if (user.name !== AGGREGATOR) {
      return sendJson(response, 200, openApi2Document(resources, await kubernetesDefinitions()));
    }
    // The API server asks every minute, for each group.
    forAggregator ??= openApi2Document(resources);
    etag ??= `"${fingerprint(forAggregator)}"`;
    if (request.headers["if-none-match"] === etag) response.writeHead(304, { etag }).end();
    else sendJson(response, 200, forAggregator, { etag });
  };
}

/**
 * Without `kubernetes`, the document is for the API server, and refers to that server's own definitions. It keeps a
 * parsed copy for each group, so it gets only the kinds that can be written back, and the operation that kubectl reads.
 */
export function openApi2Document(resources: Resource[], kubernetes?: Definitions) {
  const writable = resources.filter(({ storage }) => storage.update);
  const kinds = definitionsOf(writable);
  if (!kubernetes) {
    for (const kind of Object.values(kinds)) kind.properties = { ...kind.properties, metadata: refTo(OBJECT_META) };
  }
  const all = { ...(kubernetes && referencedBy(Object.values(kinds), kubernetes)), ...kinds };
  const paths = pathsOf(writable, OPENAPI_2, kubernetes ? undefined : "patch");
  return { swagger: "2.0", info: API_INFO, paths, definitions: convertAll(all) };
}

function convertAll(schemas: Definitions): Definitions {
  return Object.fromEntries(Object.entries(schemas).map(([name, schema]) => [name, convert(schema)]));
}

/** A union has no form in OpenAPI 2, so it becomes a value of any type. */
function convert(schema: JsonSchema): JsonSchema {
  const { type, format, properties = {}, required, additionalProperties, items = {} } = schema;
  const notes = Object.fromEntries(
    Object.entries(schema).filter(([keyword]) => keyword === "description" || keyword.startsWith("x-kubernetes-")),
  );
  const target = targetOf(schema);
  if (target) return { ...notes, ...reference(target) };
  if (!TYPES.includes(type)) return notes;
  if (type === "array") return { ...notes, type, items: convert(items) };
  if (type !== "object") return { ...notes, type, format };
  const hasFields = Object.keys(properties).length > 0;
  if (hasFields && !additionalProperties) return { ...notes, type, required, properties: convertAll(properties) };
  // Clients refuse every field that `properties` lacks, so an object that takes others too names none.
  const isMap = !hasFields && typeof additionalProperties === "object";
  return { ...notes, type, additionalProperties: isMap ? convert(additionalProperties) : undefined };
}

function reference(definition: string): JsonSchema {
  return { $ref: `#/definitions/${definition}` };
}
