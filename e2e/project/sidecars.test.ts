import { once } from "node:events";
import { createServer } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, test } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import { clusterKind } from "#core/kinds/objects";
import { waitFor } from "#core/support/wait";
import { HOST_NAME } from "#operations/cluster/addresses";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { shared, sharedHostPort } from "../support/shared.ts";
import { release, shellHook, WebProject } from "../support/web-project.ts";
import { object, pod, podSpec } from "../support/workloads.ts";

const Injectors = clusterKind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");

describe.skipIf(NO_CLUSTER).concurrent("with a sidecar that never ends in every pod", () => {
  const injector = createServer(async (request, response) => {
    const { uid } = (await json(request)).request;
    // Its name sorts first, as a pod's status lists it.
    const value = { name: "agent", image: web.image, command: ["sh", "-c", "trap exit TERM; sleep 9999 & wait"] };
    const patch = btoa(JSON.stringify([{ op: "add", path: "/spec/containers/0", value }]));
    const verdict = { uid, allowed: true, patchType: "JSONPatch", patch };
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", response: verdict }));
  });
  let web: WebProject;

  const awaitEnd = (name: string) =>
    eventually(async () => (await web.kube.get(Pods, { namespace: web.name, name })).status?.phase).toMatch(
      /Succeeded|Failed/,
    );

  beforeAll(async () => {
    web = await WebProject.create(shared, "sidecars");
    const authority = await ensureAuthority(join(shared.scratch, "mesh-ca"), "mesh");
    const subject = { commonName: "injector", hosts: [HOST_NAME], usages: ["server" as const] };
    const { cert, key } = await ensureCertificate(join(shared.scratch, "injector"), authority, subject);
    injector.setSecureContext({ cert, key });
    await once(injector.listen(sharedHostPort, "127.0.0.1"), "listening");
    const webhook = {
      name: "inject.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": web.name } },
      rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
      clientConfig: { url: `https://${HOST_NAME}:${sharedHostPort}/`, caBundle: btoa(authority.cert) },
    };
    await web.kube.create(Injectors, { metadata: { name: web.name }, webhooks: [webhook] });
    const trial = { ...pod("trial", podSpec(web.image)), metadata: { namespace: web.name, name: "trial" } };
    const isInjected = async () => (await web.kube.create(Pods, trial, { dryRun: "All" })).spec.containers.length > 1;
    await waitFor("the injector to be called", isInjected);
  });

  afterAll(async () => {
    await web.kube.delete(Injectors, { name: web.name });
    injector.close().closeAllConnections();
    await web.remove();
  });

  test("hooks and a Custom pod end with their own container, and keep their logs", async ({ expect }) => {
    const rollingParams = {
      pre: shellHook("echo migrated", "Retry"),
      post: shellHook("echo no luck; exit 3", "Ignore"),
    };
    await web.deploy({ replicas: 0, strategy: { rollingParams } });
    await Promise.all(["web-1-hook-pre", "web-1-hook-post"].map(awaitEnd));
    expect(await web.rolloutLog()).toMatch(/\nmigrated\n.*\nno luck\n.*exited with code 3\n/s);

    const customParams = { image: web.image, command: ["echo", "deployed"] };
    await web.deploy({ replicas: 0, template: web.template(release(2)), strategy: { type: "Custom", customParams } });
    await awaitEnd("web-2-deploy");
    expect(await web.rolloutLog()).toContain("\ndeployed\n");
    expect(await shared.berth("why", "-n", web.name, "pod/web-2-deploy")).toContain("Nothing is wrong");
  });

  test("a build ends, and so does its pod", async ({ expect }) => {
    const strategy = { dockerStrategy: { from: { kind: "ImageStreamTag", name: "web:latest" } } };
    const spec = { source: { dockerfile: "FROM web\nRUN echo made" }, strategy };
    await web.apply(object("build.openshift.io/v1", "BuildConfig", "app", { spec }));
    await web.oc("start-build", "app", "--wait");
    await awaitEnd("app-1-build");
    expect(await web.oc("logs", "build/app-1")).toContain("\nmade\n");
  });
});
