// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are OpenShift's references, not JavaScript's.
import { afterAll, beforeEach, expect, test } from "vitest";
import { pathOf } from "#core/kinds/objects";
import { Templates } from "#features/templates/schema";
import { TestServer } from "#server/testing/test-server";

// Bodies and replies are compared as text, so that the test's own parser can hide nothing.

const server = await TestServer.start();
afterAll(() => server.destroy());

let namespace = "";
beforeEach(async () => {
  namespace = await server.newProject();
});

const DATA = '{"id":9007199254740993,"range":[-9223372036854775808,9223372036854775807],"ratio":0.1,"none":null}';
const template = (object, more = "") =>
  `{"apiVersion":"template.openshift.io/v1","kind":"Template","metadata":{"name":"t"},"objects":[${object}]${more}}`;

async function send(method, path, body, type = "json") {
  const headers = { "content-type": `application/${type}` };
  return (await server.fetch(pathOf(Templates, { namespace }) + path, { method, body, headers })).text();
}

test.each(["json", "yaml"])(
  "numbers and nulls sent as %s are stored, listed and watched as they came",
  async (type) => {
    const created = await send("POST", "", template(DATA), type);
    const replaced = await send("PUT", "/t", created.replace('"name":"t"', '"name":"t","labels":{"a":"b"}'), type);
    const watched = await send("GET", "?watch=true&timeoutSeconds=1");
    for (const reply of [created, replaced, await send("GET", "/t"), await send("GET", ""), watched]) {
      expect(reply).toContain(DATA);
    }
  },
);

test.each([
  ["merge-patch+json", `{"objects":[${DATA}]}`],
  ["strategic-merge-patch+json", `{"objects":[${DATA}]}`],
  ["apply-patch+yaml", template(DATA)],
  [
    "json-patch+json",
    `[{"op":"test","path":"/objects/0/id","value":9007199254740992},{"op":"add","path":"/objects/1","value":${DATA}},
      {"op":"copy","from":"/objects/1","path":"/objects/0"}]`,
  ],
])("%s changes a number by one", async (type, patch) => {
  await send("POST", "", template(DATA.replace("993", "992")));
  expect(await send("PATCH", `/t?fieldManager=test&force=${type.startsWith("apply")}`, patch, type)).toContain(
    `[${DATA}`,
  );
  expect(await send("PATCH", "/t", '{"message":"other"}', "merge-patch+json")).toContain(`[${DATA}`);
});

test("a JSON patch tells a number from its neighbour", async () => {
  await send("POST", "", template(DATA));
  const patch = '[{"op":"test","path":"/objects/0/id","value":9007199254740992}]';
  expect(await send("PATCH", "/t", patch, "json-patch+json")).toContain("failed: Test operation failed");
});

test("processing keeps numbers and nulls, also those of parameters", async () => {
  const parameters = ',"parameters":[{"name":"N","value":"9223372036854775807"},{"name":"W","value":"12e999"}]';
  const body = template(`{"data":${DATA},"filled":["\${{N}}","\${{W}}"]}`, parameters);
  const path = pathOf({ ...Templates, plural: "processedtemplates" }, { namespace });
  const reply = await server.fetch(path, { method: "POST", body, headers: { "content-type": "application/json" } });
  expect(await reply.text()).toContain(`{"data":${DATA},"filled":[9223372036854775807,"12e999"]}`);
});

test("integers in YAML are read as Kubernetes reads them", async () => {
  const object = "{n: [0644, 0o17, -0x10, 0b11, 1_000, 089, 0, 0x7fffffffffffffff, '0644', 1.5, 0x]}";
  expect(await send("POST", "", template(object), "yaml")).toContain(
    '[420,15,-16,3,1000,89,0,9223372036854775807,"0644",1.5,"0x"]',
  );
});

test("a number that cannot be kept is refused", async () => {
  for (const [number, type] of [["1e999"], ["9".repeat(400)], ["9".repeat(400), "yaml"], [".nan", "yaml"]]) {
    expect(await send("POST", "", template(`{"n": ${number}}`), type)).toContain("a number that is out of range");
  }
  const generation = template("").replace('"name":"t"', '"name":"t","generation":9007199254740993');
  expect(await send("POST", "", generation)).toContain("metadata.generation: 9007199254740993 is out of range");
});
