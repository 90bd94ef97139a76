import { describe, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Nodes } from "#core/kinds/kubernetes";
import { DeploymentConfigs } from "#features/apps/config/schema";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared as site } from "../support/shared.ts";
import { newProject, pushWebImage } from "../support/web-app.ts";

const busyApplication = (image) => `
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: busy}
spec:
  replicas: 1
  template:
    metadata: {labels: {app: busy}}
    spec:
      containers:
        - name: loop
          image: ${image}
          args: [timeout, "240", sh, -c, "while :; do :; done"]
          resources: {requests: {cpu: 10m}, limits: {cpu: 100m}}
`;

describe.skipIf(NO_CLUSTER)("metrics", () => {
  test("oc adm top shows real load, oc autoscale acts on it, and a node that is down costs only its own figures", async ({
    onTestFinished,
  }) => {
    const [kube, project] = await Promise.all([site.kube(), newProject(site, "busy")]);
    const oc = (...args) => site.oc("-n", project, ...args);
    const down = {
      metadata: { name: "down" },
      status: { addresses: [{ type: "InternalIP", address: "10.77.0.250" }] },
    };
    await kube.create(Nodes, down);
    onTestFinished(async () => {
      await kube.delete(Nodes, { name: "down" });
      await site.oc("delete", "project", project, "--wait=false");
    });
    const image = `${INTERNAL_REGISTRY}/${project}/busy@${await pushWebImage(site, `${project}/busy`, "")}`;
    await site.must("oc", ["apply", "-n", project, "-f", "-"], { input: busyApplication(image) });
    await oc("autoscale", "dc/busy", "--max=2", "--cpu-percent=50");

    const top = async (kind) =>
      (await site.run("oc", ["adm", "top", kind, ...(kind === "pod" ? ["-n", project] : [])])).stdout;
    const milliCores = async () => Number(/^busy-1-\w+ +(\d+)m /m.exec(await top("pod"))?.[1]);
    await eventually(milliCores).toSatisfy((used) => used >= 10 && used <= 150);
    await eventually(() => top("node")).toMatch(/^node1 +\d+m .* \d+Mi.*\ndown +<unknown>/m);
    const config = () => kube.get(DeploymentConfigs, { namespace: project, name: "busy" });
    await eventually(async () => (await config()).status.readyReplicas).toBe(2);
  });
});
