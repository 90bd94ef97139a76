import { EventEmitter, on } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Cluster } from "#core/kube/cluster";
import { startPolicyAgent } from "./agent.ts";

const [ADDRESS, NAMESPACE] = ["10.128.1.2", "shop"];
const metadata = { namespace: NAMESPACE, name: "web", uid: "1-a", resourceVersion: "1", labels: { app: "web" } };
const POD = { metadata, spec: { containers: [] } };
const POLICY = {
  metadata,
  spec: {
    podSelector: { matchLabels: { app: "web" } },
    policyTypes: ["Ingress"],
    ingress: [{ ports: [{ port: 80 }] }],
  },
};
const soon = (read) => expect.poll(read, { timeout: 10_000, interval: 5 });

/** An agent whose watches deliver only what the test sends, so that they can lag. */
async function startAgent() {
  const folder = await mkdtemp(join(tmpdir(), "attachments-"));
  const ended = new AbortController();
  onTestFinished(() => {
    ended.abort();
    return rm(folder, { recursive: true });
  });
  const events = new EventEmitter();
  const stored = {
    pods: [POD],
    namespaces: [{ metadata: { name: NAMESPACE, resourceVersion: "1" } }],
    networkpolicies: [],
  };
  const kube = {
    list: async ({ plural }) => ({ items: stored[plural], metadata: {} }),
    create: vi.fn(async () => undefined),
    async *pages(type) {
      yield kube.list(type);
    },
    async *watch({ plural }, { signal }) {
      for await (const [event] of on(events, plural, { signal })) yield event;
    },
  };
  const load = vi.fn(async (_node, _rules) => undefined);
  await writeFile(join(folder, "node1"), "");
  const log = { debug() {}, warn() {} };
  startPolicyAgent(new Cluster(kube, log, ended.signal), { folder, standIns: [], load });
  await soon(() => load.mock.calls.length).toBeGreaterThan(0);

  const file = join(folder, `${ADDRESS}_${NAMESPACE}_${metadata.uid}_sandbox`);
  return {
    stored,
    load,
    events: () => kube.create.mock.calls.map(([, event]) => event),
    send: (plural, type, object) => events.emit(plural, { type, object }),
    attach: () => writeFile(file, "").then(() => writeFile(`${file}.waiting`, "")),
    isWaiting: () => existsSync(`${file}.waiting`),
    rules: () => load.mock.lastCall[1],
    /** Waits until a whole pass has run. */
    async pass() {
      for (const name of ["first", "second"]) {
        const passes = load.mock.calls.length;
        events.emit("namespaces", { type: "ADDED", object: { metadata: { name } } });
        await soon(() => load.mock.calls.length).toBeGreaterThan(passes);
      }
    },
  };
}

test("a pod waits for a policy that the agent's watch has yet to deliver", async () => {
  const agent = await startAgent();
  agent.stored.networkpolicies = [POLICY];
  await agent.attach();
  await agent.pass();
  await agent.pass();
  expect(agent.isWaiting()).toBe(true);
  agent.send("networkpolicies", "ADDED", POLICY);
  await soon(agent.isWaiting).toBe(false);
  expect(agent.rules()).toContain(ADDRESS);
});

test("a pod waits for as long as a node refuses the rules", async () => {
  const agent = await startAgent();
  agent.load.mockRejectedValue(new Error("no memory"));
  await agent.attach();
  await agent.pass();
  expect(agent.isWaiting()).toBe(true);
  agent.load.mockResolvedValue(undefined);
  await soon(agent.isWaiting).toBe(false);
});

test("a deleted pod keeps its rules while it is attached", async () => {
  const agent = await startAgent();
  await agent.attach();
  agent.send("networkpolicies", "ADDED", POLICY);
  await soon(agent.rules).toContain("tcp dport 80 return");
  const before = agent.rules();
  agent.send("pods", "DELETED", POD);
  await agent.pass();
  expect(agent.rules()).toBe(before);
});

test("policies that are too large close their pods, and are reported once", async () => {
  const agent = await startAgent();
  await agent.attach();
  const withPorts = (length) => {
    const ports = Array.from({ length }, (_, index) => ({ port: index + 1 }));
    return { metadata, spec: { ...POLICY.spec, ingress: [{ ports }] } };
  };
  agent.send("networkpolicies", "ADDED", withPorts(19_999));
  await soon(() => agent.rules().includes("tcp dport 19999 return")).toBe(true);
  agent.send("networkpolicies", "MODIFIED", withPorts(20_000));
  await soon(() => agent.rules().includes("return")).toBe(false);
  await agent.pass();
  expect(agent.rules()).toContain(`${ADDRESS} : jump`);
  expect(agent.events()).toMatchObject([{ metadata: { namespace: NAMESPACE }, reason: "NetworkPoliciesTooLarge" }]);
});
