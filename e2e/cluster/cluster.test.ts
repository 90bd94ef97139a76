import { existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { GATEWAY, HOST_ADDRESS, HOST_NAME } from "#operations/cluster/addresses";
import { pushImage } from "#operations/platform/image";
import { RegistryClient } from "#runtime/registry-client/client";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared, sharedHostPort } from "../support/shared.ts";
import { awaitAnswer, execIn, httpGet, runWebPod, type WebPod, webImage } from "../support/web-app.ts";

describe.skipIf(NO_CLUSTER)("a running cluster", () => {
  let web: WebPod;
  const inPod = (command: string) => execIn(shared, web, command);

  beforeAll(async () => {
    web = await runWebPod(shared, "hello");
    return () => shared.kubectl("delete", "namespace", web.project, "--wait=false");
  });

  test("a second up changes nothing", async () => {
    const processes = async () => (await shared.parts()).map(({ problem: _, ...part }) => part);
    const snapshot = async () => [await processes(), await readFile(shared.data.path("kubeconfig"), "utf8")];
    const before = await snapshot();
    await shared.berth("up", "--isolated");
    expect(await snapshot()).toEqual(before);
  });

  test("up with other settings names them and leaves the cluster alone", async () => {
    const { code, stderr } = await shared.run("berth", ["up", "--isolated", "--no-host-port"]);
    expect(code).toBe(1);
    expect(stderr).toContain("running with a different --host-port");
    await eventually(() => shared.berth("status")).toMatch(/^host-ports +running/m);
  });

  test("the test pods are cleaned up", async () => {
    expect(await shared.kubectl("get", "pods", "-A", "-l", "berth.dev/probe", "-o", "name")).toBe("");
  });

  test("logs prints a part's log, and suggests a name for a wrong one", async () => {
    expect(await shared.berth("logs", "coredns")).toContain("CoreDNS");
    const wrong = await shared.run("berth", ["logs", "node1-kublet"]);
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('Did you mean "node1-kubelet"?') });
  });

  test("a pod pulls under each of the registry's names", async () => {
    const published = await shared.registry();
    const names = [published, published.replace("127.0.0.1", "localhost"), "docker-registry.default.svc:5000"];
    for (const [position, registry] of names.entries()) {
      const image = `--image=${registry}/${web.project}/web`;
      await shared.kubectl("run", "-n", web.project, `by-name-${position}`, image, "--image-pull-policy=Always");
    }
    await shared.kubectl("wait", "-n", web.project, "pod", "--all", "--for=condition=Ready", "--timeout=60s");
    expect((await shared.kubectl("get", "pods", "-n", web.project, "-o", "name")).split("\n")).toHaveLength(4);
  });

  test("a pod reaches a host port by name, and no other port of the host", async () => {
    const [published, other] = await Promise.all([MockRegistry.start(sharedHostPort), MockRegistry.start()]);
    onTestFinished(async () => void (await Promise.all([published.close(), other.close()])));
    published.intercept = (_, response) => response.end("from the host");

    expect((await inPod(`nslookup -type=a ${HOST_NAME}.`)).stdout).toContain(`Address: ${HOST_ADDRESS}`);
    expect((await inPod(httpGet(HOST_ADDRESS, sharedHostPort))).stdout).toContain("from the host");
    expect((await inPod(httpGet(HOST_ADDRESS, other.port))).stderr).toContain("Connection refused");
  });

  test("an isolated cluster has no route out", async () => {
    const routes = await readFile(`/proc/${await shared.pidOf("supervisor")}/net/route`, "utf8");
    const rows = routes
      .trim()
      .split("\n")
      .slice(1)
      .map((row) => row.split("\t"));
    expect(new Set(rows.map(([device]) => device))).toEqual(new Set(["nodes", "*"]));
    expect(rows.map(([, destination]) => destination)).not.toContain("00000000");
  });

  describe("least privilege", () => {
    const can = async (kubeconfig: string, ...action: string[]) => {
      const { apiServer } = await shared.access();
      const as = ["--kubeconfig", shared.data.path("cluster", kubeconfig), "--server", apiServer];
      return (await shared.run("kubectl", [...as, "auth", "can-i", ...action])).stdout.split(/\s/)[0];
    };

    test.each([
      ["nodes/node1/root/etc/kubernetes/kubelet.kubeconfig", "get", "nodes/node1"],
      ["nodes/node1/root/etc/kubernetes/kube-proxy.kubeconfig", "list", "services"],
      ["pki/scheduler.kubeconfig", "list", "pods"],
      ["pki/dns.kubeconfig", "list", "services"],
      ["pki/network-policy.kubeconfig", "list", "networkpolicies"],
    ])("%s may %s %s, but not list secrets", async (kubeconfig, verb, resource) => {
      expect(await can(kubeconfig, verb, resource)).toBe("yes");
      expect(await can(kubeconfig, "list", "secrets", "-A")).toBe("no");
    });

    test("each controller has its own account, and their manager cannot make pods", async () => {
      expect(await shared.kubectl("get", "sa", "-n", "kube-system", "-o", "name")).toContain("replicaset-controller");
      expect(await can("pki/controller-manager.kubeconfig", "create", "pods")).toBe("no");
    });

    test("the nodes' own token pulls platform images and no others", async () => {
      const password = await readFile(shared.data.path("cluster", "pki", "node-puller.token"), "utf8");
      const options = { ca: await readFile(shared.caFile, "utf8"), credentials: { username: "node", password } };
      const client = new RegistryClient(await shared.registry(), options);
      onTestFinished(() => client.close());
      await client.getManifest("berth-system/sandbox", "latest");
      await expect(client.getManifest(`${web.project}/web`, web.digest)).rejects.toThrow(/\(40[13]\)/);
      await expect(pushImage(client, "berth-system/sandbox", "x", await webImage("x"))).rejects.toThrow(/\(40[13]\)/);
    });

    test("etcd is out of the pods' reach", async () => {
      expect((await inPod(httpGet(GATEWAY, 2379))).stderr).toContain("Connection refused");
    });

    test("only root can read keys and tokens", async () => {
      const pki = shared.data.path("cluster", "pki");
      const secrets = (await readdir(pki)).filter((name) => !name.endsWith(".crt")).map((name) => join(pki, name));
      const modes = await Promise.all([...secrets, shared.data.path("kubeconfig")].map((file) => stat(file)));
      expect(new Set(modes.map(({ mode }) => mode & 0o777))).toEqual(new Set([0o600]));
    });
  });

  test("a node can be added, stopped, started and removed", async () => {
    const node = await shared.berth("node", "add");
    expect(node).toMatch(/^node\d+$/);
    await awaitAnswer(shared, web.url, "hello", node);
    const stateOfNode = async () => (await shared.parts()).find(({ name }) => name === node)?.state;

    await shared.berth("node", "stop", node);
    expect(await stateOfNode()).toBe("stopped");
    await shared.berth("node", "start", node);
    expect(await stateOfNode()).toBe("running");
    await awaitAnswer(shared, web.url, "hello", node);

    await shared.berth("node", "remove", node);
    expect(await stateOfNode()).toBeUndefined();
    expect(await shared.kubectl("get", "nodes", "-o", "name")).not.toContain(node);
    expect(existsSync(shared.data.path("cluster", "nodes", node))).toBe(false);
  });

  test("a wrong node name is refused, with the nearest one", async () => {
    const { code, stderr } = await shared.run("berth", ["node", "remove", "nod1"]);
    expect(code).toBe(1);
    expect(stderr).toContain('there is no node "nod1". Did you mean "node1"?');
  });
});
