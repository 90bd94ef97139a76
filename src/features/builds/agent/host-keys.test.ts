import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { GitHost } from "../../../../e2e/support/git-host.ts";
import { serveOverSsh } from "../../../../e2e/support/ssh-git-host.ts";
import { buildApi } from "../testing/build-api.ts";
import { fetchGit } from "./git.ts";
import { KNOWN_HOSTS_SECRET } from "./protocol.ts";
import { serveBuild, testWorkspace } from "./testing/test-workspace.ts";

async function setUp() {
  const [{ create, start, askAsPod, world }, host] = await Promise.all([buildApi(), GitHost.start()]);
  const ssh = await serveOverSsh((await host.create("app", { file: "" })).folder);
  onTestFinished(() => Promise.all([ssh.stop(), host.stop()]));
  await create();
  const build = await start();
  const remembered = () => world.secrets.get(KNOWN_HOSTS_SECRET)?.data ?? {};

  /** Gives the log. `mounted` is the project's Secret as the pod sees it. */
  async function fetch({ mounted = remembered(), secret = {} } = {}) {
    const git = { uri: `ssh://git@127.0.0.1:${ssh.port}/app.git` };
    const { workspace, logged } = await testWorkspace({ git }, { "ssh-privatekey": ssh.privateKey, ...secret });
    for (const [key, value] of Object.entries(mounted)) {
      await writeFile(join(workspace.volumes.secrets, KNOWN_HOSTS_SECRET, key), atob(value));
    }
    await serveBuild(workspace, (body) =>
      askAsPod(build, "hostkeys", JSON.parse(body)).then(
        (answer) => [201, JSON.stringify(answer)],
        ({ code, message }) => [code, JSON.stringify({ message })],
      ),
    );
    const outcome = await fetchGit(workspace, git).then(() => "fetched", String);
    return { outcome, log: logged.join("") };
  }
  const line = () => `[127.0.0.1]:${ssh.port} ${ssh.hostKey.trim()}`;
  return { ssh, fetch, remembered, line, entry: `127.0.0.1_${ssh.port}` };
}

test.for([256, 384])("a host's first key is kept, and another of %d bits needs the command", async (bits) => {
  const { ssh, fetch, remembered, line, entry } = await setUp();
  const first = { [entry]: btoa(line()) };
  expect([(await fetch()).outcome, (await fetch()).outcome, remembered()]).toEqual(["fetched", "fetched", first]);

  await ssh.changeKey(bits);
  const { outcome, log } = await fetch();
  expect(log).toContain("Host key verification failed");
  expect(outcome).toContain(log.match(/SHA256:[\w+/]+/)[0]);
  expect(outcome).toContain(`oc set data secret/${KNOWN_HOSTS_SECRET} -n team '${entry}=${line()}'`);
  expect(remembered()).toEqual(first);

  remembered()[entry] = btoa(line());
  expect((await fetch()).outcome).toBe("fetched");
});

test("a build that started before the first key was remembered is held to it too", async () => {
  const { ssh, fetch } = await setUp();
  await fetch();
  await ssh.changeKey();
  expect((await fetch({ mounted: {} })).outcome).toContain("has changed");
});

test("a Secret's known_hosts decides alone", async () => {
  const { ssh, fetch, line } = await setUp();
  const old = line();
  await fetch();
  await ssh.changeKey();
  expect((await fetch({ secret: { known_hosts: line() } })).outcome).toBe("fetched");
  expect((await fetch({ secret: { known_hosts: old } })).outcome).toContain("Host key verification failed");
});
