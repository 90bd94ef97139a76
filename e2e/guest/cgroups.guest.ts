import { existsSync, readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import { script, sh } from "#core/support/shell";
import { outputOf } from "#core/support/subprocess";
import { urlOf, visit } from "#features/routes/visit";
import { LEAF } from "#operations/cluster/cgroups";
import { eventually } from "../support/eventually.ts";
import { WEB_PORT } from "../support/web-app.ts";
import { WebProject } from "../support/web-project.ts";
import { pod } from "../support/workloads.ts";
import { site, up } from "./site.ts";

const TOP = "/sys/fs/cgroup";
const MIB = 2 ** 20;
const LIMITS = { cpu: "500m", memory: "64Mi" };

const cgroupOf = (pid: number | string) => readFileSync(`/proc/${pid}/cgroup`, "utf8").trim().replace("0::", "");
const mountOptions = () => readFileSync("/proc/self/mounts", "utf8").match(/^cgroup2 .*/gm);
const mountedBefore = mountOptions();

let web: WebProject;

async function answer() {
  const env = JSON.parse(await site.berth("env", "-o", "json"));
  const router = { http: env.BERTH_ROUTER, https: env.BERTH_ROUTER_HTTPS };
  return (await visit(router, urlOf(router, `web-${web.name}.apps.localhost`))).body;
}

async function rollOut(text: string) {
  await web.push(text, text);
  await web.oc("tag", `web:${text}`, "web:latest");
  await eventually(answer).toBe(text);
  await web.rolledOut();
}

async function expectLimits() {
  const read = () => web.oc("exec", "dc/web", "--", "cat", `${TOP}/memory.max`, `${TOP}/cpu.max`);
  await eventually(read).toBe(`${64 * MIB}\n50000 100000`);
}

// One cluster goes through all of these in turn.
describe("cgroup v2 under systemd", () => {
  let scope: string;

  beforeAll(async () => {
    await up();
    scope = cgroupOf(await site.pidOf("supervisor")).replace(`/${LEAF}`, "");
    web = await WebProject.create(site, "web");
  });

  test("the cluster is in a scope that is delegated to it", async () => {
    expect(await outputOf("systemctl", ["show", "--property=Delegate", scope.split("/")[2]])).toBe("Delegate=yes\n");
    expect(cgroupOf(await site.pidOf("node1-kubelet"))).toMatch(new RegExp(`^${scope}/berth-\\w+/node1/${LEAF}$`));
  });

  test("oc tag rolls a new image out behind a route", async () => {
    const imageChangeParams = { automatic: true, containerNames: ["web"], from: { name: "web:latest" } };
    await web.deploy({
      template: web.template({ image: " ", resources: { limits: LIMITS } }),
      triggers: [{ type: "ImageChange", imageChangeParams }],
    });
    await web.oc("expose", "dc/web", `--port=${WEB_PORT}`);
    await web.oc("expose", "svc/web");
    await eventually(answer).toBe("v1");
    await rollOut("v2");
    await web.awaitRevisions("web-1 Complete 0", "web-2 Complete 1");
  });

  test("a container has its limits, also after systemd has reloaded", async () => {
    await expectLimits();
    await outputOf("systemctl", ["daemon-reload"]);
    await expectLimits();
  });

  test("a container that outgrows its memory is killed, and nothing else is", async () => {
    const parts = await site.parts();
    // The kernel's notice is lost if the container ends before containerd has begun to listen.
    const args = ["sh", "-c", "until [ -e /dev/shm/go ]; do sleep 0.2; done; tail /dev/zero"];
    const containers = [{ name: "app", image: web.image, args, resources: { limits: LIMITS } }];
    await web.apply(pod("greedy", { restartPolicy: "Never", containers }));
    await web.oc("wait", "pod/greedy", "--for=condition=Ready", "--timeout=2m");
    await web.try(["exec", "greedy", "--", "touch", "/dev/shm/go"]);

    const status = async () => (await web.kube.get(Pods, { namespace: web.name, name: "greedy" })).status;
    await eventually(async () => (await status()).containerStatuses[0].state.terminated?.reason).toBe("OOMKilled");
    expect(await site.parts()).toEqual(parts);
  });

  test("oc adm top has figures", async () => {
    await eventually(() => web.oc("adm", "top", "pod")).toMatch(/^web-2-\w+ +\d+m +\d+Mi/m);
    await eventually(() => site.oc("adm", "top", "node")).toMatch(/^node1 +[1-9]\d*m .* [1-9]\d*Mi/m);
  });

  test("a build runs its steps", async () => {
    await web.oc("new-build", "--name=built", "--image-stream=web", "--dockerfile=FROM web\nRUN echo $((6 * 7)) steps");
    await eventually(() => web.oc("get", "builds")).toMatch(/Complete|Failed/);
    expect(await web.oc("logs", "bc/built")).toMatch(/^42 steps$.*Push successful/ms);
  });

  test("a node that is killed comes back with its pods", async () => {
    const killed = await site.pidOf("node1");
    process.kill(killed, "SIGKILL");
    await site.nextPidOf("node1", killed);
    await expectLimits();
    await eventually(answer).toBe("v2");
  });

  test("down leaves no scope, and the cgroup file system as it was mounted", async () => {
    await site.berth("down");
    await eventually(() => existsSync(TOP + scope)).toBe(false);
    expect(mountOptions()).toEqual(mountedBefore);
  });
});

// As in a privileged container: no systemd is in sight, and the top cgroup has processes and is not the machine's root.
describe("cgroup v2 without systemd", () => {
  const UNIT = "container.service";
  const home = `/system.slice/${UNIT}`;

  beforeAll(async () => {
    const start = await site.file(
      "container.sh",
      script(`umount ${TOP}`, `mount -t cgroup2 cgroup2 ${TOP}`, "mount -t tmpfs tmpfs /run/systemd", "exec sleep 1d"),
    );
    const unit = [`--unit=${UNIT}`, "--property=Delegate=yes"];
    await outputOf("systemd-run", [...unit, "unshare", "--cgroup", "--mount", "sh", start]);
    const init = (await outputOf("systemctl", ["show", "--property=MainPID", "--value", UNIT])).trim();
    await eventually(() => readFileSync(`/proc/${init}/comm`, "utf8")).toBe("sleep\n");
    const enter = script(
      sh`echo 0 >${TOP}$(cut -d: -f3 /proc/${init}/cgroup)/cgroup.procs`,
      sh`exec nsenter --target ${init} --cgroup --mount -- "$@"`,
    );
    site.through = ["sh", "-c", enter, "sh"];
    await up();
  });

  afterAll(() => outputOf("systemctl", ["stop", UNIT]));

  test("the cluster resumes below the caller's cgroup, and rolls out with limits", async () => {
    expect(cgroupOf(await site.pidOf("node1-kubelet"))).toMatch(new RegExp(`^${home}/berth-\\w+/node1/${LEAF}$`));
    await rollOut("v3");
    await expectLimits();
  });

  test("down leaves only the leaf that the caller's processes were moved to", async () => {
    await site.berth("down");
    const children = readdirSync(TOP + home, { withFileTypes: true }).filter((entry) => entry.isDirectory());
    expect(children.map(({ name }) => name)).toEqual([LEAF]);
  });
});
