import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import fc from "fast-check";
import type { ServiceSpec } from "kubernetes-types/core/v1.js";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Namespaces, NetworkPolicies, Pods, Services } from "#core/kinds/kubernetes";
import { pathOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { outputOf } from "#core/support/subprocess";
import { compilePolicies } from "#features/network-policy/compile";
import { networks } from "#features/network-policy/testing/networks";
import { API_PORT, BERTH_PORT, GATEWAY, nodeIdentity } from "#operations/cluster/addresses";
import { attachmentsFolder } from "#operations/cluster/node/policy-part";
import { CLUSTER_PROGRAMS } from "#operations/cluster/programs/catalogue";
import { findProgram } from "#operations/cluster/programs/ensure";
import { tryNetworkPolicy } from "#operations/install/policy-trial";
import { SERVER } from "#operations/platform/manifests";
import { awaitApis } from "#operations/platform/verify";
import { test as buildTest } from "../support/build-project.ts";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { NetworkPod } from "../support/network-pod.ts";
import { programPath } from "../support/programs.ts";
import { shared as site } from "../support/shared.ts";
import { WebProject } from "../support/web-project.ts";

const app = (name) => ({ matchLabels: { app: name } });
const namespaceNamed = (name) => ({ matchLabels: { "kubernetes.io/metadata.name": name } });
const DENY_ALL = { podSelector: {}, policyTypes: ["Ingress", "Egress"] };
const TO_DNS = {
  to: [{ namespaceSelector: namespaceNamed("openshift-dns") }],
  ports: ["UDP", "TCP"].map((protocol) => ({ protocol, port: 5353 })),
};

describe.skipIf(NO_CLUSTER)("network policies", () => {
  let kube: KubeClient, shop: WebProject, other: WebProject, node2: string, service: ServiceSpec;
  /** `web` and `near` are in `shop` and `stranger` in `other`, all on the first node. `far` is in `shop`, on the second. */
  let web: NetworkPod, near: NetworkPod, far: NetworkPod, stranger: NetworkPod;

  const setPolicy = (namespace, spec) => kube.apply(NetworkPolicies, { metadata: { namespace, name: "test" }, spec });
  const callersOf = async (address, port?) => {
    const tries = [near, far, stranger].map(async (pod) => ((await pod.reaches(address, port)) ? [pod.name] : []));
    return (await Promise.all(tries)).flat();
  };
  async function pausing(part, work) {
    const pid = await site.pidOf(part);
    process.kill(pid, "SIGSTOP");
    return work().finally(() => process.kill(pid, "SIGCONT"));
  }

  beforeAll(async () => {
    [kube, shop, other, node2] = await Promise.all([
      site.kube(),
      WebProject.create(site, "shop"),
      WebProject.create(site, "other"),
      site.berth("node", "add"),
    ]);
    const readinessProbe = { tcpSocket: { port: 9090 }, periodSeconds: 1 };
    [web, near, far, stranger] = await Promise.all([
      NetworkPod.start(shop, "web", "node1", ":", { readinessProbe }),
      NetworkPod.start(shop, "near", "node1"),
      NetworkPod.start(shop, "far", node2),
      NetworkPod.start(other, "stranger", "node1"),
    ]);
    const spec = { type: "NodePort", selector: { app: "web" }, ports: [{ port: 80, targetPort: "web" }] };
    service = (await kube.create(Services, { metadata: { namespace: shop.name, name: "web" }, spec })).spec;
  });

  afterEach(async () => {
    for (const { name } of [shop, other]) await kube.request("DELETE", pathOf(NetworkPolicies, { namespace: name }));
  });

  afterAll(async () => {
    await Promise.all([shop.remove(), other.remove()]);
    await site.berth("node", "remove", node2);
  });

  test("all is open until a policy selects a pod, which then takes only what is allowed, by every way", async () => {
    const ways = { direct: [web.address], service: [service.clusterIP, 80], otherPort: [web.address, 9090] };
    const byEveryWay = () => Promise.all(Object.values(ways).map((way) => callersOf(...way)));
    await eventually(byEveryWay).toEqual(Array(3).fill(["near", "far", "stranger"]));

    const ingress = [
      { from: [{ podSelector: {} }], ports: [{ port: "web" }] },
      { from: [{ namespaceSelector: { matchLabels: { team: "audit" } } }], ports: [{ port: 9000, endPort: 9100 }] },
    ];
    await setPolicy(shop.name, { podSelector: app("web"), ingress });
    await eventually(byEveryWay).toEqual([["near", "far"], ["near", "far"], []]);
    await kube.patch(Namespaces, { name: other.name }, { metadata: { labels: { team: "audit" } } });
    await eventually(() => callersOf(web.address, 9090)).toEqual(["stranger"]);

    const ipBlock = { cidr: "10.0.0.0/8", except: [`${near.address}/32`, `${stranger.address}/32`] };
    await setPolicy(shop.name, { podSelector: app("web"), ingress: [{ from: [{ ipBlock }] }] });
    await eventually(() => callersOf(web.address)).toEqual(["far"]);
  });

  test("a NodePort does not let a pod pass for its node", async () => {
    const [{ nodePort }] = service.ports;
    const hostNetwork = { matchLabels: { "policy-group.network.openshift.io/host-network": "" } };
    const { address } = nodeIdentity(Number(node2.replace("node", "")));
    await eventually(() => callersOf(address, nodePort)).toEqual(["near", "far", "stranger"]);
    const from = [{ namespaceSelector: hostNetwork }, { podSelector: app("near") }];
    await setPolicy(shop.name, { podSelector: app("web"), ingress: [{ from }] });
    await eventually(() => callersOf(address, nodePort)).toEqual(["near"]);
  });

  test("a pod that is denied all still reaches itself and answers its node, and the router if that is let in", async () => {
    await shop.oc("expose", "service/web");
    const router = (await site.access()).router.http;
    const curl = ["-fs", "-m1", "--noproxy", "*", "-H", `Host: web-${shop.name}.apps.localhost`, `http://${router}/`];
    const visit = async () => (await site.run("curl", curl)).stdout;
    await eventually(visit).toBe("v1");

    await setPolicy(shop.name, DENY_ALL);
    const kubelet = [nodeIdentity(1).address, 10_250];
    const targets = { itself: [service.clusterIP, 80], near: [near.address], dns: [GATEWAY, 53], kubelet };
    await eventually(() => web.reachable(targets)).toEqual(["itself"]);
    const probe = [await programPath("busybox"), "nc", "-w", "5", web.address, "9090", "-e", "true"];
    await outputOf("nsenter", ["--target", String(await site.pidOf("node1")), "--net", ...probe]);

    await eventually(visit).toBe("");
    const namespaceSelector = { matchLabels: { "network.openshift.io/policy-group": "ingress" } };
    await setPolicy(shop.name, { ...DENY_ALL, ingress: [{ from: [{ namespaceSelector }] }] });
    await eventually(visit).toBe("v1");
  });

  test("egress is limited to what is listed, also behind a Service", async () => {
    const targets = {
      service: [service.clusterIP, 80],
      otherPort: [web.address, 9090],
      stranger: [stranger.address],
      dns: [GATEWAY, 53],
      registry: [GATEWAY, BERTH_PORT],
      api: [GATEWAY, API_PORT],
    };
    const egress = [TO_DNS, { to: [{ podSelector: {} }], ports: [{ port: "web" }] }];
    await setPolicy(shop.name, { podSelector: app("far"), policyTypes: ["Egress"], egress });
    await eventually(() => far.reachable(targets)).toEqual(["service", "dns"]);
  });

  test("a new policy ends an open connection that it denies, and no other", async () => {
    const busybox = await programPath("busybox");
    const connect = async (pod) => {
      const script = `net.connect(8080, "${web.address}", function () { console.log(); process.stdin.pipe(this) })
        .on("data", () => process.exit(0)).on("error", () => process.exit(1))`;
      const child = spawn("nsenter", pod.enter(process.execPath, "-e", script));
      onTestFinished(() => void child.kill());
      await once(child.stdout, "data");
      return child;
    };
    await setPolicy(shop.name, { podSelector: app("web"), ingress: [{ from: [{ podSelector: {} }] }] });
    await eventually(() => callersOf(web.address)).toEqual(["near", "far"]);
    const [denied, kept] = await Promise.all([connect(near), connect(far)]);
    await setPolicy(shop.name, { podSelector: app("web"), ingress: [{ from: [{ podSelector: app("far") }] }] });
    await eventually(() => callersOf(web.address)).toEqual(["far"]);

    for (const child of [denied, kept]) child.stdin.write("GET / HTTP/1.0\r\n\r\n");
    expect(await once(kept, "exit")).toEqual([0, null]);
    await eventually(() => near.run(busybox, "netstat", "-tn")).toMatch(/^tcp +0 +18 .*ESTABLISHED/m);
    expect(denied.exitCode).toBe(null);
  });

  test("a pod can neither pose as another nor go around the rules by IPv6", async () => {
    const busybox = await programPath("busybox");
    const from = [{ podSelector: app("near") }, { namespaceSelector: namespaceNamed(other.name) }];
    await setPolicy(shop.name, { podSelector: app("far"), ingress: [{ from }] });
    const [before, to] = [far.datagrams, { address: far.address, port: 7 }];
    await stranger.run(busybox, "ip", "address", "add", `${near.address}/32`, "dev", "lo");
    await stranger.sendDatagram({ address: near.address, port: 7 }, to);
    await stranger.run(busybox, "ip", "address", "del", `${near.address}/32`, "dev", "lo");
    expect(far.datagrams).toBe(before);
    await stranger.sendDatagram({ address: stranger.address, port: 7 }, to);
    await eventually(() => far.datagrams).toBe(before + 1);

    const ofNode = (file) => site.pidOf("node1").then((pid) => readFileSync(`/proc/${pid}/net/${file}`, "utf8"));
    expect(await ofNode("dev")).toContain("veth");
    expect(await ofNode("if_inet6")).not.toContain("veth");
  });

  test("a pod inherits neither the rights nor the connections of the last one at its address", async () => {
    await setPolicy(shop.name, { podSelector: {}, ingress: [{ from: [{ podSelector: app("first") }] }] });
    const first = await NetworkPod.start(shop, "first", "node1");
    expect(await first.reaches(far.address)).toBe(true);
    const [inside, outside] = [first, stranger].map(({ address }) => ({ address, port: 7 }));
    await first.sendDatagram(inside, outside);
    await stranger.sendDatagram(outside, inside);
    await eventually(() => first.datagrams).toBe(1);

    await kube.delete(Pods, { namespace: shop.name, name: "first" });
    const leases = `/proc/${await site.pidOf("node1")}/root/run/cni-leases/pods`;
    await eventually(() => readdirSync(leases)).toSatisfy((files) => !files.includes(first.address));
    writeFileSync(
      `${leases}/last_reserved_ip.0`,
      first.address.replace(/\d+$/, (last) => String(last - 1)),
    );
    const second = await NetworkPod.start(shop, "second", "node1");
    expect(second.address).toBe(first.address);
    await stranger.sendDatagram(outside, inside);
    expect(await second.reaches(far.address)).toBe(false);
    expect(second.datagrams).toBe(0);
  });

  test("a new pod does not start before its rules are in force", async () => {
    const pod = await pausing("network-policy", async () => {
      await setPolicy(other.name, DENY_ALL);
      const made = await NetworkPod.create(
        other,
        "new",
        "node1",
        `nc -w 1 ${web.address} 8080 -e true 2>/dev/null; echo $?`,
      );
      await eventually(() => readdirSync(attachmentsFolder(site.data)).join("\n")).toMatch(/\.waiting$/m);
      expect(made.processes()).toEqual([]);
      return made;
    });
    await pod.started();
    await eventually(async () => (await other.try(["logs", "new"])).stdout).toBe("1\n");
  });

  test("nft takes the rules of random networks", async () => {
    const { path } = await findProgram(CLUSTER_PROGRAMS.nft);
    const files = fc
      .sample(networks, { seed: 3, numRuns: 25 })
      .map((one, n) => site.file(`${n}.nft`, compilePolicies(one)));
    const loadEach = 'for file; do "$0" --file "$file"; done';
    await outputOf("unshare", ["--net", "sh", "-ec", loadEach, path, ...(await Promise.all(files))]);
  });

  buildTest.concurrent(
    "a build works where egress is denied but for DNS and the registry",
    async ({ project, expect }) => {
      const toRegistry = {
        to: [{ namespaceSelector: namespaceNamed("openshift-image-registry") }],
        ports: [{ port: 5000 }],
      };
      await setPolicy(project.name, { ...DENY_ALL, egress: [TO_DNS, toRegistry] });
      const lookUp = "nslookup -type=a kubernetes.default.svc.cluster.local";
      const lines = [`RUN ${lookUp} && ! nc -w 1 ${GATEWAY} ${API_PORT} -e true`];
      await project.configure(lines, { output: { to: { kind: "ImageStreamTag", name: "base:built" } } });
      await project.oc("start-build", "app");
      await project.awaitBuilds("app-1 Complete");
      expect(await project.oc("get", "istag", "base:built", "-o", "name")).toContain("base:built");
    },
  );

  test.concurrent("the installer's trial notices a policy that has no effect", async ({ expect }) => {
    await setPolicy("berth-system", { podSelector: {}, ingress: [{}] });
    const outcome = await tryNetworkPolicy(kube, `${INTERNAL_REGISTRY}/berth-system/probe:latest`, {});
    await kube.delete(NetworkPolicies, { namespace: "berth-system", name: "test" });
    expect(outcome).toEqual({ enforced: false });
  });

  test("the rules return with a node and with the agent, while the server is down", async () => {
    await setPolicy(shop.name, { podSelector: app("far"), ingress: [{ from: [{ podSelector: app("near") }] }] });
    await pausing("berth", async () => {
      for (const part of ["network-policy", node2]) process.kill(await site.pidOf(part), "SIGKILL");
      await far.started();
      expect(await stranger.reaches(far.address)).toBe(false);
      await eventually(() => near.reaches(far.address)).toBe(true);
    });
    await site.awaitHealthy();
    await awaitApis(kube, SERVER, {});
  });
});
