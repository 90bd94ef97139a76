import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { kubeconfigFile } from "#core/kube/testing/kubeconfig";
import { scratchFolder } from "#core/support/testing/scratch";
import { DataDirectory } from "#runtime/config/data-directory";
import { TestServer } from "#server/testing/test-server";
import { program } from "./program.ts";

const berth = (line, ...flags) => program.parseAsync([...line.split(" "), ...flags], { from: "user" });

async function answering(type, body) {
  const server = createServer((_, response) => response.writeHead(200, { "content-type": type }).end(body));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

const NOT_THE_API = { name: "Failure", message: expect.stringContaining("it is not the API of Berth or of a cluster") };

describe("a server that is something else is named as such", () => {
  test.each([
    ...["holds", "holds add shop/app:v1 --reason audit", "check", "fsck", "why -A", "resolve app", "console"],
    ...["prune images", "history shop/app", "restore shop/app", "images delete sha256:0", "migrate dc/web -n shop"],
    ...["user add alice", "user list", "user remove alice", "user grant alice edit shop"],
  ])("by berth %s", async (line) => {
    const server = await answering("application/json", '{"status": "ok"}');
    await expect(berth(line, "--server", server, "--token", "any")).rejects.toMatchObject(NOT_THE_API);
  });

  test.each([
    ["application/json", "null"],
    ["application/json", "[]"],
    ["application/json", '{"kind": "shop#order"}'],
    ["application/json", '{"cut'],
    ["application/json", ""],
    ["text/plain", "ok"],
  ])("when it answers with %s %j", async (type, body) => {
    const kubeconfig = kubeconfigFile({ token: "any" }, { server: await answering(type, body) });
    for (const line of ["holds", "uninstall"])
      await expect(berth(line, "--kubeconfig", kubeconfig)).rejects.toMatchObject(NOT_THE_API);
  });
});

test("Berth's own answers pass", async () => {
  const server = await TestServer.start();
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => server.destroy().finally(() => vi.restoreAllMocks()));
  await server.newProject("shop");
  await server.push("shop/app:v1", "one");
  for (const line of [
    ...["user add alice", "user grant alice edit shop", "user list", "user revoke alice edit shop"],
    ...["user revoke-tokens alice", "user remove alice", "console --no-open", "holds", "check", "fsck"],
    ...["prune images", "prune trash", "resolve app:v1 -n shop", "history shop/app"],
  ])
    await berth(line, "--data", server.data.root);
  expect(write).toHaveBeenLastCalledWith(expect.stringContaining("tag set"));
});

test("fsck with --context asks that context's server, and leaves an idle data directory alone", async () => {
  const data = new DataDirectory(scratchFolder());
  await data.claim();
  vi.stubEnv("KUBECONFIG", kubeconfigFile({ token: "any" }, { server: await answering("text/plain", "ok") }));
  onTestFinished(() => void vi.unstubAllEnvs());
  await expect(berth("fsck --context one --data", data.root)).rejects.toMatchObject(NOT_THE_API);
});
