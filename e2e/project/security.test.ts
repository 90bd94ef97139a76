import type { Pod, PodSpec } from "kubernetes-types/core/v1.js";
import { beforeAll, describe, expect, test } from "vitest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Events, Namespaces, Pods } from "#core/kinds/kubernetes";
import { namespacedKind, pathOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { waitFor } from "#core/support/wait";
import { UID_RANGE } from "#features/security/ranges";
import { SCC_ANNOTATION } from "#features/security/schema";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { PrivateImage } from "../support/private-image.ts";
import { ProjectAdmin } from "../support/project-admin.ts";
import { shared, sharedHostPort } from "../support/shared.ts";
import { uniqueName } from "../support/site.ts";
import { pushWebImage } from "../support/web-app.ts";

const PROBE = `${INTERNAL_REGISTRY}/berth-system/probe:latest`;
const AS_ROOT = { securityContext: { runAsUser: 0 } };
const HOST_PATH = { volumes: [{ name: "host", hostPath: { path: "/tmp" } }] };
/** For a pod that is only there to be judged. */
const NOWHERE = { nodeSelector: { "berth.dev/test": "nowhere" } };

function specOf(more: Partial<PodSpec> = {}, image = PROBE): PodSpec {
  return { terminationGracePeriodSeconds: 0, containers: [{ name: "main", image, args: ["sleep", "600"] }], ...more };
}

function podOf(name: string, more?: Partial<PodSpec>, image?: string): Pod {
  return { apiVersion: "v1", kind: "Pod", metadata: { name }, spec: specOf(more, image) };
}

const sccOf = (pod: Pod) => pod.metadata?.annotations?.[SCC_ANNOTATION];

describe.skipIf(NO_CLUSTER).concurrent("security context constraints", () => {
  let kube: KubeClient;
  beforeAll(async () => {
    kube = await shared.kube();
  });

  async function firstUidOf({ project }: ProjectAdmin): Promise<number> {
    const range = async () => (await kube.get(Namespaces, { name: project })).metadata?.annotations?.[UID_RANGE];
    return Number.parseInt(await waitFor("a range of UIDs", range), 10);
  }

  test("oc lists the stock constraints, and one of an administrator's own can be used", async ({ onTestFinished }) => {
    const team = await ProjectAdmin.create(shared, "own-scc", onTestFinished);
    const name = uniqueName("fixed");
    const strategies = { runAsUser: { type: "MustRunAs", uid: 4242 }, seLinuxContext: { type: "RunAsAny" } };
    const scc = { apiVersion: "security.openshift.io/v1", kind: "SecurityContextConstraints", metadata: { name } };
    const input = JSON.stringify({ ...scc, ...strategies, priority: 20, users: [team.user], groups: null });
    await shared.must("oc", ["apply", "-f", "-"], { input });
    onTestFinished(async () => void (await shared.oc("delete", "scc", name)));

    const table = await shared.oc("get", "scc");
    for (const stock of ["restricted-v2", "restricted-v3", "nonroot-v2", "hostnetwork", "hostaccess", "privileged"]) {
      expect(table).toMatch(new RegExp(`^${stock} +(true|false) `, "m"));
    }
    const pod = await team.create(podOf("fixed", NOWHERE));
    expect([sccOf(pod), pod.spec?.containers[0]?.securityContext?.runAsUser]).toEqual([name, 4242]);
    expect(await team.refusal("delete", "scc", name)).toContain("forbidden");
  });

  test("a pod and its debug container run with a UID of the project's and no capabilities", async (context) => {
    const [team, other] = await Promise.all(
      ["a", "b"].map((name) => ProjectAdmin.create(shared, name, context.onTestFinished)),
    );
    if (!team || !other) throw new Error("no teams");
    const uid = await firstUidOf(team);
    expect(Math.abs((await firstUidOf(other)) - uid)).toBeGreaterThanOrEqual(10_000);

    expect(sccOf(await team.create(podOf("plain")))).toBe("restricted-v2");
    await team.oc("annotate", "--overwrite", "pod/plain", `${SCC_ANNOTATION}=privileged`);
    expect(sccOf(await kube.get(Pods, { namespace: team.project, name: "plain" }))).toBe("restricted-v2");
    await team.oc("wait", "pod/plain", "--for=condition=Ready", "--timeout=120s");
    const status = await team.oc("exec", "plain", "--", "cat", "/proc/self/status");
    for (const line of [`Uid:\t${uid}\t`, "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"]) {
      expect(status).toContain(line);
    }

    await team.grant("pods/ephemeralcontainers", "patch");
    const debug = ["debug", "plain", `--image=${PROBE}`];
    expect(await team.refusalOf("kubectl", ...debug, "--profile=sysadmin")).toContain(
      "spec.ephemeralContainers[0].securityContext.privileged: privileged containers are not allowed",
    );
    await team.must("kubectl", ...debug, "--profile=baseline", "-c", "look", "--", "id", "-u");
    const log = async () => (await team.run("oc", "logs", "plain", "-c", "look")).stdout.trim();
    expect(await waitFor("the debug container's log", log, { timeoutMs: 90_000, intervalMs: 500 })).toBe(`${uid}`);
  });

  test("a refusal names the field and a command, and that command allows the pod at once", async (context) => {
    const team = await ProjectAdmin.create(shared, "root", context.onTestFinished);
    const refusal = await team.refusalToCreate(podOf("root", { ...AS_ROOT, ...NOWHERE }));
    const uid = await firstUidOf(team);
    expect(refusal).toContain("unable to validate against any security context constraint");
    expect(refusal).toContain(`spec.securityContext.runAsUser: must be in the range [${uid}, ${uid + 9999}], not 0`);

    const command = refusal.match(/: oc (adm policy .*)/)?.[1] ?? "";
    expect(command).toBe(`adm policy add-scc-to-user anyuid -z default -n ${team.project}`);
    await shared.oc(...command.split(" "));
    expect(sccOf(await team.create(podOf("root", { ...AS_ROOT, ...NOWHERE })))).toBe("anyuid");
    expect(await team.refusalToCreate(podOf("host", HOST_PATH))).toContain("add-scc-to-user hostmount-anyuid");
    expect(await team.refusal(..."adm policy add-scc-to-user privileged -z default".split(" "))).toContain("forbidden");
  });

  test("no controller lends its rights, nor those of the administrator who made the workload", async (context) => {
    const { project: namespace } = await ProjectAdmin.create(shared, "lend", context.onTestFinished);
    const labels = { app: "host" };
    const template = { metadata: { labels }, spec: specOf(HOST_PATH) };
    const hook = {
      failurePolicy: "Abort",
      execNewPod: { containerName: "main", command: ["true"], volumes: ["host"] },
    };
    const items = [
      { apiVersion: "apps/v1", kind: "Deployment", spec: { selector: { matchLabels: labels }, template } },
      {
        apiVersion: "apps.openshift.io/v1",
        kind: "DeploymentConfig",
        spec: {
          replicas: 1,
          selector: labels,
          template,
          strategy: { type: "Recreate", recreateParams: { pre: hook } },
        },
      },
    ].map((item) => ({ ...item, metadata: { namespace, name: "host" } }));
    await shared.must("oc", ["create", "-f", "-"], {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    });

    const refusal = "spec.volumes[0].hostPath: hostPath volumes are not allowed";
    const refused = async () =>
      (await kube.list(Events, { namespace })).items.filter(({ message }) => message?.includes(refusal));
    for (const kind of ["ReplicaSet", "DeploymentConfig"]) {
      const isRefused = async () => (await refused()).some(({ involvedObject }) => involvedObject.kind === kind);
      await waitFor(`the ${kind} to be refused its pod`, isRefused, { timeoutMs: 60_000 });
    }
    expect((await kube.list(Pods, { namespace })).items).toEqual([]);
  });

  test("an administrator's pod with the node's processes cannot be taken over by the project's admin", async (context) => {
    const team = await ProjectAdmin.create(shared, "takeover", context.onTestFinished);
    const metadata = { namespace: team.project, name: "node" };
    expect(sccOf(await kube.create(Pods, { metadata, spec: specOf({ hostPID: true }) }))).toBe("hostaccess");
    await team.oc("wait", "pod/node", "--for=condition=Ready", "--timeout=120s");

    expect(await team.refusal("exec", "node", "--", "true")).toContain("spec.hostPID: is not allowed");
    expect(await team.refusal("set", "image", "pod/node", `main=${PROBE}2`)).toContain("spec.hostPID: is not allowed");
    await team.oc("label", "pod/node", "seen=yes");
  });

  test("an exec into a pod that does not exist is answered with 404", async (context) => {
    // Admission lets a cluster admin pass unasked, and `oc exec` would get the pod first.
    const team = await ProjectAdmin.create(shared, "absent", context.onTestFinished);
    const exec = kube.request("POST", pathOf(Pods, { namespace: team.project, name: "absent" }, "exec"), {
      query: { command: "true", stdout: true },
      headers: { "impersonate-user": team.user },
    });
    await expect(exec).rejects.toMatchObject({
      reason: "NotFound",
      message: expect.stringMatching(/pod-access.*"absent"/),
    });
  });

  test("the reviews say what admission does, for a service account, the caller and another user", async (context) => {
    const team = await ProjectAdmin.create(shared, "review", context.onTestFinished);
    const pod = podOf("net", { hostNetwork: true, ...NOWHERE });
    const file = await shared.file(`${team.project}.json`, JSON.stringify(pod));
    const review = async (...args: string[]) =>
      (await team.oc("policy", ...args, "-f", file, "--no-headers")).split(/\s+/).join(" ");
    expect(await review("scc-subject-review")).toBe("Pod/net <none>");

    await shared.oc(..."adm policy add-scc-to-user hostnetwork-v2 -z default -n".split(" "), team.project);
    await eventually(() => review("scc-review", "-z", "builder,default")).toBe("Pod/net default hostnetwork-v2");
    const { status } = JSON.parse(await team.oc("policy", "scc-subject-review", "-f", file, "-o", "json"));
    const admitted = await team.create(pod, "--dry-run=server");
    expect([status.allowedBy.name, sccOf(admitted)]).toEqual(["hostnetwork-v2", "hostnetwork-v2"]);
    expect(status.template.spec.securityContext).toEqual(admitted.spec?.securityContext);

    expect(await review("scc-subject-review", "-u", "bob")).toBe("Pod/net <none>");
    expect(await review("scc-subject-review", "-g", "system:nodes")).toBe("Pod/net privileged");
    expect(await team.refusal("policy", "scc-review", "-z", "nobody", "-f", file)).toContain('"nobody" not found');
    const Reviews = namespacedKind("security.openshift.io/v1", "PodSecurityPolicyReview");
    for (const spec of [{}, { containers: "main" }])
      await expect(
        kube.create(Reviews, { metadata: { namespace: team.project }, spec: { template: { spec } } }),
      ).rejects.toMatchObject({ reason: "Invalid", message: expect.stringContaining("containers") });
  });

  test("only a cluster admin may change a project's label or its range", async (context) => {
    const team = await ProjectAdmin.create(shared, "label", context.onTestFinished);
    await Promise.all([team.grant("namespaces,namespaces/status", "patch"), firstUidOf(team)]);
    const namespace = `namespace/${team.project}`;
    const unlabel = ["--type=merge", "-p", '{"metadata":{"labels":{"berth.dev/project":null}}}'];

    await team.oc("label", namespace, "team=blue");
    for (const where of [[], ["--subresource=status"]]) {
      expect(await team.refusal("patch", namespace, ...unlabel, ...where)).toContain("only a cluster admin may change");
    }
    const fromRoot = ["annotate", "--overwrite", namespace, `${UID_RANGE}=5000/10`];
    expect(await team.refusal(...fromRoot)).toContain(`only a cluster admin may change the annotation ${UID_RANGE}`);
    await shared.oc(...fromRoot);
    const uid = async () => (await team.create(podOf("low", NOWHERE), "--dry-run=server")).spec?.containers[0];
    await waitFor("the new range to apply", async () => (await uid())?.securityContext?.runAsUser === 5000);
  });

  test("a pod outside projects is left as it is", async () => {
    const metadata = { namespace: "kube-system", name: "recycler" };
    const pod = await kube.create(Pods, { metadata, spec: specOf({ ...HOST_PATH, ...AS_ROOT }) }, { dryRun: "All" });
    expect([sccOf(pod), pod.spec?.containers[0]?.securityContext]).toEqual([undefined, undefined]);
  });

  test("another team's image cannot be run from a node's cache until that team allows it", async (context) => {
    const owner = await ProjectAdmin.create(shared, "owner", context.onTestFinished);
    const team = await ProjectAdmin.create(shared, "guest", context.onTestFinished);
    await pushWebImage(shared, `${owner.project}/app`, "theirs");
    const image = `${INTERNAL_REGISTRY}/${owner.project}/app:latest`;

    await team.create(podOf("swap", NOWHERE));
    expect(await team.refusal("set", "image", "pod/swap", `main=${image}`)).toContain("system:image-puller");
    expect(await team.refusalToCreate(podOf("by-id", {}, "sha256:0a"))).toContain("is an image ID");
    const refusal = await team.refusalToCreate(podOf("theirs", NOWHERE, image));
    expect(refusal).toContain("spec.containers[0].image");
    const asVolume = podOf("volume", { ...NOWHERE, volumes: [{ name: "theirs", image: { reference: image } }] });
    expect(await team.refusalToCreate(asVolume)).toContain("image.reference: neither the service account");

    const token = await owner.oc("create", "token", "default");
    const login = [`--docker-server=${INTERNAL_REGISTRY}`, "--docker-username=any", `--docker-password=${token}`];
    await team.oc("create", "secret", "docker-registry", "lent", ...login);
    await team.create(podOf("with-secret", { ...NOWHERE, imagePullSecrets: [{ name: "lent" }] }, image));

    await owner.oc(...(refusal.match(/: oc (policy .*)/)?.[1] ?? "").split(" "));
    const ownSecretOnly = { imagePullSecrets: [{ name: "for-elsewhere" }] };
    await team.create(podOf("theirs", ownSecretOnly, image));
    await team.oc("wait", "pod/theirs", "--for=condition=Ready", "--timeout=120s");
  });

  test("a private image of another registry runs from a node's cache only with its login", async (context) => {
    const [owner, stranger, image] = await Promise.all([
      ProjectAdmin.create(shared, "owner", context.onTestFinished),
      ProjectAdmin.create(shared, "stranger", context.onTestFinished),
      PrivateImage.serve(shared, sharedHostPort),
    ]);
    context.onTestFinished(() => image.close());
    await image.addLogin(owner.project);
    await image.expectRuns(owner.project, { login: "secret" });

    await pushWebImage(shared, `${stranger.project}/app:v1`, "their own");
    const running = await image.expectRuns(stranger.project, {
      image: `${INTERNAL_REGISTRY}/${stranger.project}/app:v1`,
    });
    await image.expectRefused(running);
    await shared.oc("set", "image", "-n", stranger.project, `pod/${running.metadata?.name}`, `main=${image.byTag}`);
    await eventually(() => image.stateOf(running)).toBe("refused");

    image.isDown = true;
    await image.expectRuns(owner.project, { login: "secret", image: image.byDigest });
  });
});
