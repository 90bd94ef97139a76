import { describe, expect, test, vi } from "vitest";
import { digestOf } from "#core/images/digest";
import { Secrets } from "#core/kinds/kubernetes";
import { StatusError } from "#core/kinds/status";
import { diagnoseLive } from "./index.ts";
import { kindNamed } from "./kinds.ts";
import { ClusterReader } from "./reader.ts";
import { clusterOf, object, podFields, warning } from "./testing/objects.ts";

const IMAGE = "registry.example.test/shop/web:v2";
const shop = object("Namespace", "shop");
const running = podFields(IMAGE, { running: {} });
const creating = podFields(IMAGE, { waiting: { reason: "ContainerCreating" } });
const exited = podFields(IMAGE, { terminated: { exitCode: 1, reason: "Error" } }, { restartPolicy: "Never" }, "Failed");
const unpullable = (image = IMAGE) =>
  podFields(image, {
    waiting: { reason: "ErrImagePull", message: `manifest for ${image} not found: manifest unknown` },
  });
const lacking = { spec: { replicas: 1 }, status: {} };
const complete = { spec: { replicas: 1 }, status: { replicas: 1, readyReplicas: 1, updatedReplicas: 1 } };

async function diagnose(objects, target = {}, { forbidden = [], log = "" } = {}) {
  const reader = new ClusterReader(clusterOf([shop, ...objects], log), async ({ resource }) => {
    if (forbidden.includes(resource)) throw new StatusError("Forbidden", `${resource} is forbidden`);
  });
  return diagnoseLive(reader, { namespace: "shop", ...target });
}
const why = async (subject, ...others) =>
  (await diagnose([subject, ...others], { kind: subject.kind, name: subject.metadata.name })).findings;
const namesIn = ({ affected }) => affected.map(({ kind, name }) => `${kind}/${name}`);

test.each([
  ["po", "Pod"],
  ["DC", "DeploymentConfig"],
  ["deploymentconfigs.apps.openshift.io", "DeploymentConfig"],
  ["deployment.apps", "Deployment"],
  ["persistentvolumeclaims", "PersistentVolumeClaim"],
  ["pods.apps", undefined],
  ["constructor", undefined],
])("%s names %s", (word, kind) => expect(kindNamed(word)).toBe(kind));

test("a deployment whose old pods still serve leads to the new ones, and the rollout is their symptom", async () => {
  const conditions = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded" }];
  const web = object("Deployment", "web", { ...complete, status: { ...complete.status, replicas: 2, conditions } });
  const [old, next] = [object("ReplicaSet", "web-1", complete, web), object("ReplicaSet", "web-2", lacking, web)];
  const pods = [object("Pod", "old", running, old), object("Pod", "new", unpullable(), next)];
  const findings = await why(web, old, next, ...pods);
  expect(findings).toMatchObject([{ cause: "tag-not-found", image: IMAGE }]);
  expect(findings[0].chain).toContain("the rollout failed or timed out");
  expect(namesIn(findings[0])).toEqual(["Pod/new", "Deployment/web"]);
});

test("a pod's fix names the owner to change", async () => {
  const web = object("Deployment", "web", lacking);
  const set = object("ReplicaSet", "web-1", lacking, web);
  const pod = object("Pod", "web-1-a", podFields(IMAGE, { terminated: { exitCode: 137, reason: "OOMKilled" } }), set);
  const [{ cause, fix }] = await why(pod, set, web);
  expect([cause, fix]).toEqual(["out-of-memory", expect.stringContaining("set resources deployment/web ")]);
});

test("OpenShift's deployer pod has a cause beneath it, which names the node and the sandbox image", async () => {
  const config = object("DeploymentConfig", "registry", lacking);
  const revision = object("ReplicationController", "registry-1", { spec: { replicas: 0 } }, config);
  const deployer = object("Pod", "registry-1-deploy", creating, revision);
  const sandbox = "registry.example.test/openshift3/ose-pod:v3.7.0-0.104.0";
  const event = warning(deployer, "FailedCreatePodSandBox", `failed to get sandbox image "${sandbox}": not found`);
  const [finding] = await why(config, revision, deployer, event);
  expect(finding).toMatchObject({ cause: "sandbox-image", image: sandbox, summary: expect.stringContaining("node1") });
  expect(namesIn(finding)).toContain("Node/node1");
});

test("a released volume leads to its recycler's image", async () => {
  const spec = { persistentVolumeReclaimPolicy: "Recycle" };
  const volume = object("PersistentVolume", "pv1", { spec, status: { phase: "Released" } });
  const image = "registry.example.test/openshift3/ose-recycler:v1.7.6";
  const pod = object("Pod", "recycler-for-pv1", { ...unpullable(image), metadata: { namespace: "openshift-infra" } });
  const [finding] = await why(volume, pod);
  expect(finding).toMatchObject({ cause: "tag-not-found", image });
  expect(finding.chain.at(-1)).toBe("the volume was released, and has not been recycled");
  expect(await why(volume)).toMatchObject([{ cause: "recycle-failed" }]);
  expect(await why({ ...volume, spec: { persistentVolumeReclaimPolicy: "Retain" } })).toMatchObject([
    { cause: "healthy" },
  ]);
});

test("a pod that says nothing may be on a node that is down", async () => {
  const conditions = [{ type: "Ready", status: "Unknown", message: "Kubelet stopped posting node status." }];
  const pod = object("Pod", "web", creating);
  expect(await why(pod, object("Node", "node1", { status: { conditions } }))).toMatchObject([
    { cause: "nodes-not-ready" },
  ]);
  expect(await why(pod)).toMatchObject([{ cause: "unknown", fix: "kubectl -n shop describe pod/web" }]);
});

test("the events of an earlier pod of the same name are not this one's", async () => {
  const event = warning(object("Pod", "db-0"), "FailedMount", 'MountVolume.SetUp failed for volume "data"');
  expect(await why(object("Pod", "db-0", creating), event)).toMatchObject([{ cause: "unknown" }]);
});

test("a node that still runs a lost digest is named", async () => {
  const image = `registry.example.test/shop/web@${digestOf("lost")}`;
  const survivor = object("Pod", "old", podFields(image, { running: {} }, { nodeName: "node7" }));
  const [{ cause, notes }] = await why(object("Pod", "new", unpullable(image)), survivor);
  expect([cause, notes.join()]).toEqual(["digest-not-found", expect.stringContaining("node7")]);
});

test("a quota that refuses a workload's pods is told", async () => {
  const set = object("StatefulSet", "db", lacking);
  const [{ summary }] = await why(set, warning(set, "FailedCreate", 'pods "db-0" is forbidden: exceeded quota: pods'));
  expect(summary).toContain("quota");
});

test("a job that failed comes with the end of its log, made safe", async () => {
  const job = object("Job", "migrate", { status: { conditions: [{ type: "Failed", status: "True" }] } });
  const objects = [job, object("Pod", "migrate-a", exited, job)];
  const { findings } = await diagnose(objects, {}, { log: "\u001b[2Jpassword=hunter2\n" });
  expect(findings).toMatchObject([{ cause: "crash-loop", summary: "Container app exited with code 1." }]);
  expect(findings[0].evidence).toEqual(["log: [2Jpassword=***"]);
});

test("a failed build has the cause that its log shows, or else is the cause", async () => {
  const failed = (logSnippet) =>
    object("Build", "web-1", { status: { phase: "Failed", reason: "GenericBuildFailed", logSnippet } });
  const plain = failed("npm error missing script: build");
  const lastWords = { terminated: { exitCode: 1, message: "Pulling image node:20 ... npm error connection refused" } };
  const pod = object("Pod", "web-1-build", podFields(IMAGE, lastWords, {}, "Failed"), plain);
  expect(await why(plain, pod)).toMatchObject([
    { cause: "build-failed", evidence: ["Failed: GenericBuildFailed", "log: npm error missing script: build"] },
  ]);
  expect(await why(failed("write /var/tmp/layer: no space left on device"))).toMatchObject([{ cause: "disk-full" }]);
});

test("a config whose failed pods are gone answers with the finding in its status", async () => {
  const finding = { cause: "tag-not-found", image: IMAGE, summary: "The registry has no such tag.", fix: "skopeo" };
  const conditions = [{ type: "Progressing", status: "False", message: "it has failed progressing" }];
  const config = object("DeploymentConfig", "web", {
    ...complete,
    status: { ...complete.status, conditions, finding },
  });
  expect(await why(config)).toMatchObject([finding]);
});

describe("a trigger that cannot fire", () => {
  const from = { kind: "ImageStreamTag", namespace: "tools", name: "web:prod" };
  const entries = JSON.stringify([{ from, fieldPath: "spec.template.spec.containers[0].image" }]);
  const fix = "oc policy add-role-to-user system:image-puller system:serviceaccount:shop:default -n tools";
  const denial = (about) => warning(about, "PullDenied", `it may not pull tools/web:prod; to allow it: ${fix}`);
  const blank = 'spec.containers[0].image: Invalid value: " ": must not have leading or trailing whitespace';
  const tag = object("ImageStreamTag", "web:prod", { metadata: { namespace: "tools" } });
  function triggered(kind, image, { spec, status } = lacking, annotation = entries) {
    const template = { spec: { containers: [{ name: "app", image }] } };
    const metadata = { annotations: { "image.openshift.io/triggers": annotation } };
    return object(kind, "web", { metadata, spec: { ...spec, template }, status });
  }

  test("is the one cause of a blank image, from whichever object one asks", async () => {
    const web = triggered("Deployment", " ");
    const set = object("ReplicaSet", "web-1", lacking, web);
    const events = [denial(web), warning(set, "FailedCreate", `Error creating: Pod "web-1-a" is invalid: ${blank}`)];
    expect(await why(web, set, ...events)).toMatchObject([{ cause: "auth-failed", fix }]);
    expect(await why(set, web, ...events)).toMatchObject([{ cause: "auth-failed", fix }]);
  });

  test("once it has fired, the revision with the blank image is no cause", async () => {
    const message = `Pod "web-1-a" is invalid: ${blank}`;
    const failing = (message) => ({ conditions: [{ type: "ReplicaFailure", status: "True", message }] });
    const web = triggered("Deployment", IMAGE, { spec: { replicas: 1 }, status: failing(message) });
    const revision = (name, image, status) => {
      const template = { spec: { containers: [{ name: "app", image }] } };
      return object("ReplicaSet", name, { spec: { replicas: 1, template }, status }, web);
    };
    const first = revision("web-1", " ", failing(message));
    const past = [tag, first, warning(first, "FailedCreate", `Error creating: ${message}`)];
    const current = revision("web-2", IMAGE, {});
    const pod = object("Pod", "web-2-a", unpullable(), current);
    expect(await why(web, ...past, current, pod)).toMatchObject([{ cause: "tag-not-found" }]);
    const refused = revision("web-2", IMAGE, failing('pods "web-2-a" is forbidden: exceeded quota: pods'));
    expect(await why(web, ...past, refused)).toMatchObject([{ cause: "quota" }]);
  });

  test.for(["StatefulSet", "DaemonSet", "CronJob"])("is found on a %s, by its missing tag", async (kind) => {
    const [{ cause, image }] = await why(triggered(kind, "unset"));
    expect([cause, image]).toEqual(["tag-not-found", expect.stringMatching(/5000.tools.web:prod$/)]);
  });

  test("hides the failed pull of its placeholder, and no other", async () => {
    const causesWith = async (image) => {
      const web = triggered("StatefulSet", "unset");
      const pod = object("Pod", "web-0", unpullable(image), web);
      return (await why(web, pod, denial(web))).map(({ cause }) => cause);
    };
    expect(await causesWith("unset")).toEqual(["auth-failed"]);
    expect(await causesWith(IMAGE)).toEqual(["auth-failed", "tag-not-found"]);
  });

  test("is told of a workload that runs well on its old image", async () => {
    const web = triggered("Deployment", IMAGE, complete);
    expect(await why(web, tag)).toMatchObject([{ cause: "healthy" }]);
    expect(await why(web, tag, denial(web))).toMatchObject([{ cause: "auth-failed" }]);
    const [{ evidence }] = await why(triggered("Deployment", IMAGE, complete, "[{}]"));
    expect(evidence.join()).toContain("[0].from");
  });
});

test("a route with no pods leads to the workload that cannot make them", async () => {
  const ingress = [{ conditions: [{ type: "Admitted", status: "True" }] }];
  const route = object("Route", "web", { spec: { to: { name: "web" } }, status: { ingress } });
  const service = object("Service", "web", { spec: { selector: { app: "web" } } });
  expect(await why(route, service)).toMatchObject([
    { cause: "no-endpoints", evidence: [expect.stringContaining("app=web")] },
  ]);

  const conditions = [{ type: "ReplicaFailure", status: "True", message: 'violates PodSecurity "restricted:latest"' }];
  const spec = { replicas: 1, template: { metadata: { labels: { app: "web" } } } };
  const web = object("Deployment", "web", { spec, status: { conditions } });
  expect(await why(route, service, web)).toMatchObject([{ cause: "security-policy" }]);
});

describe("the routes of many projects", () => {
  const status = { ingress: [{ conditions: [{ type: "Admitted", status: "True" }] }] };
  const routeIn = (namespace) => [
    object("Route", "web", { metadata: { namespace }, spec: { to: { name: "web" } }, status }),
    object("Service", "web", { metadata: { namespace }, spec: { selector: { app: namespace } } }),
  ];

  async function diagnoseAll(namespaces, mayList = () => true) {
    const reads = [];
    const reader = new ClusterReader(clusterOf(namespaces.flatMap(routeIn)), async (action) => {
      reads.push(action);
      if (action.verb === "list" && !mayList(action)) throw new StatusError("Forbidden", "it is forbidden");
    });
    const { findings, unseen } = await diagnoseLive(reader, {});
    return { reads, unseen, selectors: findings.map(({ evidence }) => evidence[0].split(" ").at(-1)).sort() };
  }

  test("take no more reads than one route, and each meets the service of its own project", async () => {
    const [one, many] = [await diagnoseAll(["a"]), await diagnoseAll(["a", "b", "c"])];
    expect(many.selectors).toEqual(["app=a", "app=b", "app=c"]);
    expect(many.reads).toEqual(one.reads);
  });

  test("are still followed by a caller who may get services but not list them", async () => {
    const diagnosis = await diagnoseAll(["a", "b"], ({ resource }) => resource !== "services");
    expect(diagnosis).toMatchObject({ selectors: ["app=a", "app=b"], unseen: [] });
  });
});

test("a whole project: what is past is left out, and one cause is told once", async () => {
  const set = object("ReplicaSet", "well", complete);
  const config = object("BuildConfig", "web");
  const claim = object("PersistentVolumeClaim", "unused", { status: { phase: "Pending" } });
  const past = [
    set,
    object("Pod", "evicted", exited, set),
    object("Build", "web-9", { status: { phase: "Failed" } }, config),
    object("Build", "web-10", { status: { phase: "Complete" } }, config),
    claim,
    warning(claim, "WaitForFirstConsumer", "waiting for first consumer to be created before binding"),
  ];
  expect((await diagnose(past)).findings).toMatchObject([{ cause: "healthy", summary: "Nothing is wrong in shop." }]);
  const { findings } = await diagnose([...past, object("Pod", "a", unpullable()), object("Pod", "b", unpullable())]);
  expect(findings.map((finding) => namesIn(finding).sort())).toEqual([["Pod/a", "Pod/b"]]);
});

test("it goes on without what it may not read, and says what that was", async () => {
  const set = object("ReplicaSet", "web", lacking);
  const objects = [set, object("Pod", "web-a", unpullable(), set)];
  expect(await diagnose(objects, {}, { forbidden: ["replicasets", "events"] })).toMatchObject({
    findings: [{ cause: "tag-not-found" }],
    unseen: ["events (forbidden)", "replicasets.apps (forbidden)"],
  });
  await expect(diagnose(objects, {}, { forbidden: ["pods"] })).rejects.toThrow("pods is forbidden");
  await expect(diagnose(objects, { namespace: "shpo" })).rejects.toThrow('there is no project "shpo"');
});

test.each(["", ".", "..", "a/b"])("the name %j in a field is that of no object", async (name) => {
  const kube = clusterOf([]);
  const get = vi.spyOn(kube, "get");
  expect(await new ClusterReader(kube).find(Secrets, { namespace: "shop", name })).toBeNull();
  expect(get).not.toHaveBeenCalled();
});
