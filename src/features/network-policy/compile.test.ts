import fc from "fast-check";
import { expect, test } from "vitest";
import { compilePolicies } from "./compile.ts";
import { interpret } from "./testing/interpreter.ts";
import { modelAllows } from "./testing/model.ts";
import { CONTROL_PLANE, NODE, networks, PROTOCOLS, STAND_INS } from "./testing/networks.ts";

const WEB = "10.128.1.2";

function networkWith(...specs) {
  return {
    policies: specs.map((spec) => ({ metadata: { namespace: "shop" }, spec: { podSelector: {}, ...spec } })),
    namespaces: new Map([["shop", {}]]),
    pods: [{ address: WEB, namespace: "shop", labels: {}, ports: [] }],
    standIns: STAND_INS,
  };
}

test("the rules allow exactly the connections that a model of the policies does", () => {
  const verdicts = { true: 0, false: 0 };
  const services = PROTOCOLS.flatMap((protocol) => [53, 80, 81, 82, 5000, 5353].map((port) => ({ protocol, port })));
  const agrees = (network) => {
    const passes = interpret(compilePolicies(network));
    const addresses = [...network.pods.map(({ address }) => address), CONTROL_PLANE, NODE, "203.0.113.7"];
    const connections = addresses.flatMap((from) =>
      addresses.flatMap((to) => services.map((service) => ({ from, to, ...service }))),
    );
    for (const connection of connections) {
      const allowed = modelAllows(network, connection);
      verdicts[allowed]++;
      if (passes(connection) !== allowed) throw new Error(`the model says ${allowed} of ${JSON.stringify(connection)}`);
    }
  };
  fc.assert(fc.property(networks, agrees), { seed: 21, numRuns: 250 });
  expect(Math.min(verdicts.true, verdicts.false)).toBeGreaterThan(20_000);
});

test("with no pod isolated, a node has no table", () => {
  const elsewhere = { podSelector: { matchLabels: { app: "absent" } }, policyTypes: ["Ingress"] };
  for (const network of [networkWith(), networkWith(elsewhere)])
    expect(compilePolicies(network)).toBe("table ip berth_policy\ndelete table ip berth_policy\n");
});

test.each([
  ["openshift-dns", { "dns.operator.openshift.io/daemonset-dns": "default" }, "dns-tcp", 53],
  ["kube-system", { "k8s-app": "kube-dns" }, 53, 53],
  ["openshift-image-registry", { "docker-registry": "default" }, undefined, 5000],
])("the pods of %s stand for one port of the control plane", (name, matchLabels, port, real) => {
  const to = [
    { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } }, podSelector: { matchLabels } },
  ];
  const passes = interpret(
    compilePolicies(networkWith({ policyTypes: ["Egress"], egress: [{ to, ports: [{ port }] }] })),
  );
  const open = [53, 5000, 5353, 6443].filter((port) => passes({ from: WEB, to: CONTROL_PLANE, protocol: "TCP", port }));
  expect(open).toEqual([real]);
});

test("an exception that is written as IPv6 closes its block", () => {
  const ipBlock = { cidr: "10.0.0.0/8", except: ["::ffff:10.1.0.0/112"] };
  const passes = interpret(
    compilePolicies(networkWith({ policyTypes: ["Ingress"], ingress: [{ from: [{ ipBlock }] }] })),
  );
  expect(passes({ from: "10.1.0.1", to: WEB, protocol: "TCP", port: 80 })).toBe(false);
});

test("a change of the rules changes the mark that lets a connection skip them", () => {
  const markFor = (port) =>
    /ct mark (\d+) accept/.exec(
      compilePolicies(networkWith({ policyTypes: ["Ingress"], ingress: [{ ports: [{ port }] }] })),
    )[1];
  expect(markFor(80)).toBe(markFor(80));
  expect(markFor(80)).not.toBe(markFor(81));
});
