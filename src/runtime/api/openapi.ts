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

  const kinds: Definitions = {};
  for (const resource of members) {
    kinds[definitionName(resource)] = {
      ...toJsonSchema(resource.schema),
      "x-kubernetes-group-version-kind": [kindOf(resource)],
    };
  }
  return {
    openapi: "3.0.0",
    info: { title: "Berth", version: VERSION },
    paths: Object.assign({}, ...members.map(pathsOf)),
    components: { schemas: { ...referencedBy(Object.values(kinds), await kubernetesDefinitions()), ...kinds } },
  };
}

function kindOf({ type: { group, version, kind } }: Resource): object {
  return { group, version, kind };
}

function definitionName({ type: { group, version, kind } }: Resource): string {
  return [...(group || "core").split(".").reverse(), version, kind].join(".");
}

function pathsOf(resource: Resource): Record<string, object> {
  const { namespaced, plural } = resource.type;
  const collection = `/${rootOf(resource)}${namespaced ? "/namespaces/{namespace}" : ""}/${plural}`;
  const paths: Record<string, object> = {};
  for (const { verb, method, named } of OPERATIONS) {
    if (!verbsOf(resource).includes(verb)) continue;
    const path = named ? `${collection}/{name}` : collection;
    const parameters = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
      ...parameter(`${name}`, "path"),
      required: true,
    }));
    paths[path] = { parameters, ...paths[path], [method]: operation(resource, verb, method) };
  }
  return paths;
}

function operation(resource: Resource, verb: string, method: string): object {
  const schema = refTo(definitionName(resource));
  const contentOf = (mediaTypes: string[]) => Object.fromEntries(mediaTypes.map((type) => [type, { schema }]));
  const body = {
    // Clients leave validation to the server when they see `fieldValidation` here.
    parameters: ["dryRun", "fieldManager", "fieldValidation"].map((name) => parameter(name, "query")),
    requestBody: { content: contentOf(verb === "patch" ? PATCH_TYPES : ["application/json"]) },
  };
  return {
    operationId: `${verb}${resource.type.kind}`,
    ...(["create", "update", "patch"].includes(verb) ? body : {}),
    responses: { 200: { description: "OK" } },
    "x-kubernetes-action": verb === "list" ? verb : method,
    "x-kubernetes-group-version-kind": kindOf(resource),
  };
}

function parameter(name: string, place: "path" | "query"): object {
  return { name, in: place, schema: { type: "string" } };
}
