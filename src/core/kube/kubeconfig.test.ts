import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createProxy } from "node:http";
import { createServer } from "node:https";
import { connect } from "node:net";
import { delimiter, join } from "node:path";
import type { TLSSocket } from "node:tls";
import { expect, onTestFinished, test, vi } from "vitest";
import { sendJson } from "#core/support/http";
import { scratchFolder, writeFiles } from "#core/support/testing/scratch";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import { KubeClient } from "./client.ts";
import { loadKubeconfig, namespaceOfContext, usualKubeconfigs } from "./kubeconfig.ts";
import { kubeconfig } from "./testing/kubeconfig.ts";

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

/** An API server that answers who called, and refuses the token "revoked". */
async function site(user, files = {}, cluster = {}) {
  const folder = scratchFolder(files);
  const authority = await ensureAuthority(join(folder, "ca"), "test");
  const issue = (commonName, usage) =>
    ensureCertificate(join(folder, commonName), authority, { commonName, hosts: ["127.0.0.1"], usages: [usage] });
  const tls = { ...(await issue("api", "server")), ca: authority.cert, requestCert: true, rejectUnauthorized: false };
  const address = await listen(
    createServer(tls, ({ headers, socket }, response) => {
      const caller =
        headers.authorization?.replace("Bearer ", "") ?? (socket as TLSSocket).getPeerCertificate().subject?.CN;
      sendJson(response, caller === "revoked" ? 401 : 200, { caller });
    }),
  );
  writeFiles(folder, { config: kubeconfig(user, { server: address, "certificate-authority": "ca.crt", ...cluster }) });
  const client = new KubeClient(await loadKubeconfig(join(folder, "config")));
  onTestFinished(() => client.close());
  return {
    folder,
    issue,
    caller: async () => (await client.request<{ caller: string }>("GET", "/")).caller,
    offer: (status) => writeFiles(folder, { credential: JSON.stringify({ kind: "ExecCredential", status }) }),
    runs: () => readFileSync(join(folder, "runs"), "utf8").trim().split("\n"),
  };
}

const PLUGIN = {
  "bin/login": `#!/bin/sh
cd "$(dirname "$0")/.." && echo "$1 $REGION $KUBERNETES_EXEC_INFO" >> runs && cat credential`,
};
const exec = {
  apiVersion: "client.authentication.k8s.io/v1",
  command: "bin/login",
  args: ["get-token"],
  env: [{ name: "REGION", value: "north" }],
  interactiveMode: "Never",
  provideClusterInfo: true,
};

function advanceClock(ms) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => void vi.useRealTimers());
}

test("a plugin runs once for many requests, and again when its token expires", async () => {
  const { caller, offer, runs } = await site({ exec }, PLUGIN);
  offer({ token: "first", expirationTimestamp: new Date(Date.now() + 600_000).toISOString() });
  expect(await Promise.all([caller(), caller()])).toEqual(["first", "first"]);
  offer({ token: "second" });
  expect(await caller()).toBe("first");
  advanceClock(600_000);
  expect(await caller()).toBe("second");
  expect(runs()).toHaveLength(2);
  expect(runs()[0]).toMatch(/^get-token north .*"interactive":false,"cluster":\{"server":.*certificate-authority-data/);
});

test("a token that is refused is fetched again, once", async () => {
  const { caller, offer, runs } = await site({ exec }, PLUGIN);
  offer({ token: "revoked" });
  await expect(caller()).rejects.toMatchObject({ reason: "Unauthorized" });
  expect(runs()).toHaveLength(2);
  offer({ token: "fresh" });
  expect(await caller()).toBe("fresh");
});

test("a plugin's new certificate is presented at once", async () => {
  const { caller, offer, issue } = await site({ exec }, PLUGIN);
  for (const name of ["alice", "bob"]) {
    const { cert, key } = await issue(name, "client");
    offer({ clientCertificateData: cert, clientKeyData: key, expirationTimestamp: new Date().toISOString() });
    expect(await caller()).toBe(name);
  }
});

test.each([
  [{ command: "absent-plugin", installHint: "Install it first." }, /absent-plugin is not installed\nInstall it first/],
  [{ command: "false" }, /false exited with 1/],
  [{ command: "echo", args: ["secret"] }, /^the credential plugin echo printed no ExecCredential$/],
  [{ command: "echo", args: ["{}"] }, /neither a token nor a certificate/],
])("a plugin that fails is named: %j", async (exec, message) => {
  await expect((await site({ exec })).caller()).rejects.toThrow(message);
});

test("a token file is read again as it is rotated", async () => {
  const { caller, folder } = await site({ tokenFile: "token" }, { token: "first\r\n" });
  expect(await caller()).toBe("first");
  writeFiles(folder, { token: "second" });
  advanceClock(60_000);
  expect(await caller()).toBe("second");
});

test("requests go through the cluster's proxy", async () => {
  const tunnels: string[] = [];
  const proxy = createProxy().on("connect", ({ url = "" }, socket) => {
    tunnels.push(url);
    const onward = connect(Number(url.split(":")[1]), "127.0.0.1", () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket.on("error", () => onward.destroy());
    onward.on("error", () => socket.destroy());
    socket.pipe(onward).pipe(socket);
  });
  const { caller } = await site({ token: "alice" }, {}, { "proxy-url": `http://${await listen(proxy)}` });
  expect(await caller()).toBe("alice");
  expect(tunnels).toHaveLength(1);
});

test("of a list of files the first to define a name wins, and paths are relative to their own file", async () => {
  const folder = scratchFolder({
    "a/config": `\ufeffcurrent-context: two\r\nusers: [{name: one, user: {token: mine}}]\r\nclusters: null`,
    "b/config": kubeconfig({ token: "theirs" }, { "certificate-authority": "ca.crt" }),
    "b/ca.crt": "PEM",
    "c/config": "contexts: [{name: two, context: {cluster: one, user: one, namespace: shop}}]",
  });
  vi.stubEnv("KUBECONFIG", ["a", "absent", "b", "c"].map((name) => join(folder, name, "config")).join(delimiter));
  onTestFinished(() => void vi.unstubAllEnvs());
  const files = usualKubeconfigs();
  expect(await loadKubeconfig(files)).toMatchObject({ server: "https://one.example.test", token: "mine", ca: "PEM" });
  expect(await namespaceOfContext(files)).toBe("shop");
  expect(await namespaceOfContext(files, "one")).toBe("default");
  await expect(loadKubeconfig(files, "tow")).rejects.toThrow('has no context "tow". Did you mean "two"?');
});

test.each([
  ["", /has no current context/],
  ["[1, 2]", /has no current context/],
  ["token: [secret", /is not YAML(?!.*secret)/],
  [kubeconfig({}, { server: undefined }), /has no server for the cluster "one"/],
  [kubeconfig({}, { server: 6443 }), /has no server for the cluster "one"/],
  [kubeconfig({ "auth-provider": { name: "oidc" } }), /uses "auth-provider"/],
  [kubeconfig({ token: "admin", as: "alice" }), /uses "as"/],
  [kubeconfig({ "client-key": "absent.key" }), /client-key .*absent.key: no such file/],
])("a kubeconfig that cannot be used says why: %#", async (config, message) => {
  await expect(loadKubeconfig(join(scratchFolder({ config }), "config"))).rejects.toThrow(message);
});
