import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { pathOf } from "#core/kinds/objects";
import { parseJson } from "#core/support/json";
import { Templates } from "#features/templates/schema";
import { DataDirectory } from "#runtime/config/data-directory";
import { CauseReviews } from "#services/diagnose/live/schema";
import { ServerProcess } from "../support/server-process.ts";

// Large requests are worked on in threads, which only the compiled server has.

const data = new DataDirectory(await mkdtemp(join(tmpdir(), "berth-test-")));
const server = await ServerProcess.start(data);
afterAll(async () => {
  expect(await server.stop()).toBe(0);
  await rm(data.root, { recursive: true });
});

const key = { namespace: "default", name: "large" };
const numbered = (count, text) => Array.from({ length: count }, (_, at) => text(at));

async function send(method, path, body, type = "application/json") {
  const text = typeof body === "string" ? body : JSON.stringify(body);
  const answer = await server.client.send(method, path, text, { "content-type": type });
  return { status: answer.status, body: parseJson(answer.body.toString()) };
}

test("a large object is applied as YAML, keeps its numbers and owners, and is patched", async () => {
  const apply = (manager, value) => {
    const labels = numbered(4000, (at) => `  l${at}: ${value}`).join("\n");
    const yaml = `apiVersion: template.openshift.io/v1\nkind: Template\nobjects: [{n: 9007199254740993}]\nlabels:\n${labels}`;
    return send("PATCH", `${pathOf(Templates, key)}?fieldManager=${manager}`, yaml, "application/apply-patch+yaml");
  };
  const { body } = await apply("first", "a");
  expect(body.objects).toEqual([{ n: 9007199254740993n }]);
  expect(Object.keys(body.metadata.managedFields[0].fieldsV1["f:labels"])).toHaveLength(4000);
  expect(await apply("second", "b")).toMatchObject({ status: 409, body: { reason: "Conflict" } });

  const patch = (operation) => send("PATCH", pathOf(Templates, key), [operation], "application/json-patch+json");
  expect((await patch({ op: "replace", path: "/labels/l7", value: "c" })).body.labels.l7).toBe("c");
  expect(await patch({ op: "remove", path: "/missing" })).toMatchObject({ status: 422, body: { reason: "Invalid" } });
});

test("the server answers all the while that it reads a long YAML body", async () => {
  const yaml = `objects:\n${numbered(15_000, (at) => `- {kind: A, name: n${at}}\n`).join("")}}`;
  let [answered, isRead] = [0, false];
  const reading = send("POST", pathOf(Templates, { namespace: "default" }), yaml, "application/yaml").finally(() => {
    isRead = true;
  });
  for (; !isRead; answered++) await server.client.expect(200, "GET", "/healthz");
  expect((await reading).body.message).toContain("not valid YAML");
  expect(answered).toBeGreaterThan(30);
  const metrics = (await server.client.expect(200, "GET", "/metrics")).body.toString();
  expect(metrics).toMatch(/^berth_event_loop_delay_seconds_count [1-9]/m);
});

test("a template is processed and a paste is explained, or refused in the caller's terms", async () => {
  const process = (parameter) =>
    send("POST", pathOf({ ...Templates, plural: "processedtemplates" }, { namespace: "default" }), {
      parameters: [{ name: "A", ...parameter }],
      objects: [{ name: `\${A}` }],
    });
  const explain = (text) => send("POST", pathOf(CauseReviews), { spec: { text } });
  const answers = [process({ value: "a" }), process({ required: true }), explain("OOMKilled"), explain("")];
  expect(await Promise.all(answers)).toMatchObject([
    { status: 201, body: { kind: "Template", objects: [{ name: "a" }] } },
    { status: 422, body: { details: { causes: [{ field: "template.parameters[0]" }] } } },
    { status: 201, body: { status: { findings: [expect.anything()] } } },
    { status: 400 },
  ]);
});
