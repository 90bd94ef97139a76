import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { namespacedKind } from "#core/kinds/objects";
import { openApi2Document, openApi2Handler } from "./openapi-v2.ts";
import { kindSchema, kubernetesSchema, mergedList, stringMap } from "./schema.ts";

const ENV_VAR = "io.k8s.api.core.v1.EnvVar";
const schema = kindSchema("A widget.", {
  port: z.union([z.int(), z.string()]).describe("A name or a number."),
  note: z.enum(["a", "b"]).nullable().default("a"),
  tags: stringMap.optional(),
  loose: z.looseObject({ known: z.string() }).optional(),
  parts: mergedList(z.object({ name: z.string() }), "name").optional(),
  env: kubernetesSchema(ENV_VAR).optional(),
});
const resources = [
  { type: namespacedKind("example.dev/v1", "Widget"), schema, storage: { get() {}, update() {} } },
  { type: namespacedKind("example.dev/v1", "WidgetReview"), schema, storage: { create() {} } },
];
const asJson = (value) => JSON.parse(JSON.stringify(value));

test("a kind has only what the parser of OpenAPI 2 takes, and the API server's own definitions stay its own", () => {
  const { definitions, paths } = asJson(openApi2Document(resources));
  expect(definitions).toEqual({
    "dev.example.v1.Widget": {
      description: "A widget.",
      type: "object",
      required: ["port"],
      "x-kubernetes-group-version-kind": [{ group: "example.dev", version: "v1", kind: "Widget" }],
      properties: {
        apiVersion: { type: "string" },
        kind: { type: "string" },
        metadata: { $ref: "#/definitions/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta" },
        port: { description: "A name or a number." },
        note: { type: "string" },
        tags: { type: "object", additionalProperties: { type: "string" } },
        loose: { type: "object" },
        parts: {
          type: "array",
          items: { type: "object", required: ["name"], properties: { name: { type: "string" } } },
          "x-kubernetes-list-type": "map",
          "x-kubernetes-list-map-keys": ["name"],
          "x-kubernetes-patch-strategy": "merge",
          "x-kubernetes-patch-merge-key": "name",
        },
        env: { $ref: `#/definitions/${ENV_VAR}` },
      },
    },
  });
  const { patch, ...others } = paths["/apis/example.dev/v1/namespaces/{namespace}/widgets/{name}"];
  expect(Object.keys(others)).toEqual(["parameters"]);
  expect(patch.parameters[0].schema).toEqual({ $ref: "#/definitions/dev.example.v1.Widget" });
  expect(patch.parameters).toContainEqual({ name: "fieldValidation", in: "query", type: "string" });
});

test("the API server is told when nothing has changed, and any other caller gets a whole document", async () => {
  const handler = openApi2Handler(resources, async () => ({ [ENV_VAR]: { type: "string", default: "" } }));
  const server = createServer((request, response) => handler(request, response, { name: request.headers.user }));
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const get = (user, headers) => fetch(`http://127.0.0.1:${server.address().port}`, { headers: { user, ...headers } });

  const etag = (await get("system:aggregator")).headers.get("etag");
  expect((await get("system:aggregator", { "if-none-match": etag })).status).toBe(304);
  expect((await get("system:aggregator", { "if-none-match": '"older"' })).status).toBe(200);

  const { definitions, paths } = await (await get("ann")).json();
  expect(paths["/apis/example.dev/v1/namespaces/{namespace}/widgets/{name}"]).toHaveProperty("get");
  expect(definitions[ENV_VAR]).toEqual({ type: "string" });
  expect(definitions["dev.example.v1.Widget"].properties.metadata.properties).toHaveProperty("labels");
});
