import { groupBy } from "#core/support/collections";
import { VERSION } from "#core/support/version";
import { rootOf } from "./discovery.ts";
import { type Definitions, referencedBy, refTo, toJsonSchema } from "./json-schema.ts";
import { PATCH_TYPES } from "./patch.ts";
import { type Resource, verbsOf } from "./resource.ts";

const OPERATIONS = [
  { verb: "list", method: "get", named: false },
  { verb: "create", method: "post", named: false },
  { verb: "get", method: "get", named: true },
  { verb: "update", method: "put", named: true },
  { verb: "patch", method: "patch", named: true },
  { verb: "delete", method: "delete", named: true },
];

export const API_INFO = { title: "Berth", version: VERSION };

/** How a version of OpenAPI spells the parts of an operation. */
export interface Dialect {
  parameter(name: string, place: "path" | "query"): object;
  /** The fields of an operation that takes an object of this definition. */
  write(definition: string, mediaTypes: string[], parameters: object[]): object;
}

const OPENAPI_3: Dialect = {
  parameter: (name, place) => ({ name, in: place, schema: { type: "string" } }),
  write: (definition, mediaTypes, parameters) => ({
    parameters,
    requestBody: { content: Object.fromEntries(mediaTypes.map((type) => [type, { schema: refTo(definition) }])) },
  }),
};

/** The OpenAPI 3 document at this path, if there is one. */
export async function openApiDocument(
  path: string,
  resources: Resource[],
  kubernetesDefinitions: () => Promise<Definitions>,
): Promise<object | undefined> {
  const groupVersions = groupBy(resources, rootOf);
  if (path === "/openapi/v3") {
    const links = [...groupVersions.keys()].map((root) => [root, { serverRelativeURL: `/openapi/v3/${root}` }]);
    return { paths: Object.fromEntries(links) };
  }
  const members = groupVersions.get(path.replace("/openapi/v3/", ""));
  if (!members) return undefined;

  const kinds = definitionsOf(members);
  return {
    openapi: "3.0.0",
    info: API_INFO,
    paths: pathsOf(members, OPENAPI_3),
    components: { schemas: { ...referencedBy(Object.values(kinds), await kubernetesDefinitions()), ...kinds } },
  };
}

export function definitionsOf(resources: Resource[]): Definitions {
  const entries = resources.map((resource) => [
    definitionName(resource),
    { ...toJsonSchema(resource.schema), "x-kubernetes-group-version-kind": [kindOf(resource)] },
  ]);
  return Object.fromEntries(entries);
}

function kindOf({ type: { group, version, kind } }: Resource): object {
  return { group, version, kind };
}

function definitionName({ type: { group, version, kind } }: Resource): string {
  return [...(group || "core").split(".").reverse(), version, kind].join(".");
}

export function pathsOf(resources: Resource[], dialect: Dialect, onlyVerb?: string): Record<string, object> {
  const paths: Record<string, object> = {};
  for (const resource of resources) {
    const { namespaced, plural, kind } = resource.type;
    const collection = `/${rootOf(resource)}${namespaced ? "/namespaces/{namespace}" : ""}/${plural}`;
    for (const { verb, method, named } of OPERATIONS) {
      if (!verbsOf(resource).includes(verb) || (onlyVerb && verb !== onlyVerb)) continue;
      const path = named ? `${collection}/{name}` : collection;
      const parameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
        ...dialect.parameter(`${name}`, "path"),
        required: true,
      }));
      const operation = {
        operationId: `${verb}${kind}`,
        responses: { 200: { description: "OK" } },
        ...(["create", "update", "patch"].includes(verb) && writeOf(resource, verb, dialect)),
        "x-kubernetes-action": verb === "list" ? verb : method,
        "x-kubernetes-group-version-kind": kindOf(resource),
      };
      paths[path] = { parameters, ...paths[path], [method]: operation };
    }
  }
  return paths;
}

function writeOf(resource: Resource, verb: string, dialect: Dialect): object {
  // Clients leave validation to the server when they see `fieldValidation` here.
  const options = ["dryRun", "fieldManager", "fieldValidation"].map((name) => dialect.parameter(name, "query"));
  return dialect.write(definitionName(resource), verb === "patch" ? PATCH_TYPES : ["application/json"], options);
}
