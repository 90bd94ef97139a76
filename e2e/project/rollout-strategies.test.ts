import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { describe } from "vitest";
import { Pods, Services } from "#core/kinds/kubernetes";
import type { Hook } from "#features/apps/config/schema";
import { NO_CLUSTER } from "../support/machine.ts";
import { test } from "../support/project-test.ts";
import { shared } from "../support/shared.ts";
import { awaitAnswer, WEB_PORT } from "../support/web-app.ts";
import { release, shellHook } from "../support/web-project.ts";

/** Asks for a URL on a new connection each time, until its input ends or three minutes have passed, and prints a tally. */
const STEADY_REQUESTS = `
  const tally = {}, until = Date.now() + 180_000;
  let going = true;
  process.stdin.resume().on("end", () => (going = false));
  console.error("started");
  while (going && Date.now() < until) {
    const options = { headers: { connection: "close" }, signal: AbortSignal.timeout(10_000) };
    const answer = await fetch(process.argv[1], options).then((r) => r.text()).catch((e) => "lost: " + (e.cause ?? e));
    tally[answer] = (tally[answer] ?? 0) + 1;
    await new Promise((resume) => setTimeout(resume, 20));
  }
  console.log(JSON.stringify(tally));
  process.exit();`;

describe.skipIf(NO_CLUSTER).concurrent("strategies and hooks", () => {
  test("a Rolling update loses no request to an application that shuts down gracefully", async ({ web, expect }) => {
    const graceful = {
      readinessProbe: { httpGet: { port: WEB_PORT }, periodSeconds: 1, timeoutSeconds: 5 },
      lifecycle: { preStop: { exec: { command: ["sleep", "6"] } } },
    };
    const spec = (image: string) => ({
      replicas: 2,
      template: web.template({ ...graceful, image }, { terminationGracePeriodSeconds: 15 }),
    });
    const next = await web.push("next", "v2");
    await web.deploy(spec(web.image));
    await web.oc("expose", "dc/web", `--port=${WEB_PORT}`);
    const service = await web.kube.get(Services, { namespace: web.name, name: "web" });
    const url = `http://${service.spec?.clusterIP}:${WEB_PORT}/`;
    await awaitAnswer(shared, url, "v1");

    const onNode = ["--target", String(await shared.pidOf("node1")), "--net"];
    const load = spawn("nsenter", [...onNode, process.execPath, "--input-type=module", "-e", STEADY_REQUESTS, url]);
    try {
      await once(load.stderr, "data");
      await web.deploy(spec(next));
      await web.oc("wait", "--for=delete", "pods", "-l", "deployment=web-1", "--timeout=60s");
    } finally {
      load.stdin.end();
    }
    expect(Object.keys(JSON.parse(await text(load.stdout)))).toEqual(["v1", "v2"]);
  });

  test("Recreate runs its hooks in order, past pods that have ended, and oc logs follows it", async ({
    web,
    expect,
  }) => {
    await web.deploy();
    const [old] = await web.pods();
    const { labels, annotations, ownerReferences } = old?.metadata ?? {};
    for (const phase of ["Failed", "Succeeded"]) {
      const metadata = { namespace: web.name, name: phase.toLowerCase(), labels, annotations, ownerReferences };
      // Until it has ended it is no pod of the revision, and no scheduler takes it.
      const spec = { containers: [{ name: "web", image: web.image }], schedulerName: "none" };
      await web.kube.create(Pods, { metadata: { namespace: web.name, name: metadata.name }, spec });
      await web.oc("patch", "pod", metadata.name, "--subresource=status", "-p", JSON.stringify({ status: { phase } }));
      await web.kube.patch(Pods, metadata, { metadata });
    }

    const recreateParams = {
      pre: shellHook("echo $OPENSHIFT_DEPLOYMENT_NAME is release $RELEASE"),
      mid: shellHook("echo no luck; exit 3", "Ignore"),
      post: shellHook("echo all done"),
    };
    await web.apply(
      web.manifest({ template: web.template(release(2)), strategy: { type: "Recreate", recreateParams } }),
    );
    await web.awaitCondition("ReplicationControllerUpdated");
    expect((await web.rolloutLog("-f")).split("\n")).toEqual([
      "--> Rolling out web-2 (Recreate strategy, config change)",
      "--> pre: Running hook pod ...",
      "web-2 is release 2",
      "--> pre: Success",
      "--> Scaling web-1 down to zero",
      "--> mid: Running hook pod ...",
      "no luck",
      "--> mid: Failed",
      "--> Ignoring a failure of the mid hook: pod web-2-hook-mid exited with code 3",
      "--> Scaling web-2 to 1",
      "--> post: Running hook pod ...",
      "all done",
      "--> post: Success",
      "--> web-2 successfully rolled out",
      "--> Success",
    ]);
    expect(await web.oc("get", "pods", "-l", "deployment=web-1", "-o", "name")).toBe("pod/failed\npod/succeeded");
  });

  test("a crash loop fails at the time-out, keeps its log, and the last good revision returns", async ({
    web,
    expect,
  }) => {
    await web.deploy();
    const crashing = { command: ["sh", "-c", "echo no database; exit 7"], readinessProbe: { tcpSocket: { port: 1 } } };
    const strategy = { type: "Recreate" as const, recreateParams: { timeoutSeconds: 10 } };
    await web.apply(web.manifest({ template: web.template(crashing), strategy }));
    expect(await web.try(["rollout", "status", "dc/web"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/no progress for 10 s: pod web-2-\w+ failed: container "web" exited with code 7/),
    });
    await web.awaitRevisions("web-1 Complete 1", "web-2 Failed 0");
    expect(await web.rolloutLog()).toMatch(/Returning to web-1\n--> The last lines of pod .*\nno database$/);
    expect(await web.oc("logs", "dc/web", "--tail=1")).toBe("no database");
  });

  test.for([
    ["a missing image", (image: string) => [{ image: image.replace(/@.*/, ":absent") }], "cannot pull the image"],
    ["no room", () => [{ resources: { requests: { cpu: "1000" } } }], "Insufficient cpu"],
    ["a missing Secret", () => [{}, { volumes: [{ name: "s", secret: { secretName: "absent" } }] }], "not found"],
  ] as const)("%s is the application's fault", async ([, faulty, cause], { web, expect }) => {
    const [container, pod] = structuredClone(faulty(web.image)) as object[];
    const mounts = pod && { volumeMounts: [{ name: "s", mountPath: "/s" }] };
    const template = web.template({ ...container, ...mounts }, pod);
    await web.apply(web.manifest({ template, strategy: { rollingParams: { timeoutSeconds: 6 } } }));
    expect((await web.awaitCondition("ProgressDeadlineExceeded")).message).toContain(cause);
  });

  test("a hook that aborts stops the rollout, until it is retried by hand", async ({ web, expect }) => {
    await web.oc("create", "configmap", "gate", "--from-literal=OPEN=false");
    const template = web.template({ envFrom: [{ configMapRef: { name: "gate" } }] });
    await web.apply(web.manifest({ template, strategy: { rollingParams: { pre: shellHook("echo $OPEN; $OPEN") } } }));
    expect((await web.awaitCondition("ProgressDeadlineExceeded")).message).toMatch(/hook-pre exited with code 1$/);
    expect(await web.rolloutLog()).toMatch(
      /hook pod \.\.\.\nfalse\n--> pre: Failed\n--> web-1 failed: the pre hook[^\n]+$/,
    );

    await web.oc("set", "data", "configmap/gate", "OPEN=true");
    await web.oc("rollout", "retry", "dc/web");
    await web.awaitRevisions("web-1 Complete 1");
  });

  test("a tagImages hook tags only where the deployer account may", async ({ web, other, expect }) => {
    const tagging = (namespace?: string): Hook => ({
      failurePolicy: "Abort",
      tagImages: [{ to: { kind: "ImageStreamTag", namespace, name: "web:tested" } }],
    });
    const digestIn = (project: typeof web) =>
      project.oc("get", "istag/web:tested", "-o", "jsonpath={.image.metadata.name}");
    const strategy = { rollingParams: { pre: tagging(), post: tagging(other.name) } };
    await web.apply(web.manifest({ test: true, strategy }));
    expect((await web.awaitCondition("ProgressDeadlineExceeded")).message).toContain(':deployer" cannot update');
    expect(web.image).toContain(`@${await digestIn(web)}`);
    expect((await other.try(["get", "istag/web:tested"])).code).toBe(1);

    await other.oc("policy", "add-role-to-user", "edit", `system:serviceaccount:${web.name}:deployer`);
    await web.oc("rollout", "latest", "dc/web");
    expect(await web.rolledOut()).toBe("web-2");
    expect(web.image).toContain(`@${await digestIn(other)}`);
    await web.awaitRevisions("web-1 Failed 0", "web-2 Complete 0");
  });

  test("a Custom strategy's pod runs as the deployer, and its exit code is the result", async ({ web, expect }) => {
    const custom = (code: number) => ({
      type: "Custom" as const,
      customParams: {
        image: web.image,
        command: ["sh", "-c", "echo deploying $OPENSHIFT_DEPLOYMENT_NAME; exit $CODE"],
        environment: [{ name: "CODE", value: String(code) }],
      },
    });
    await web.deploy({ strategy: custom(0) });
    expect(await web.oc("get", "pod/web-1-deploy", "-o", "jsonpath={.spec.serviceAccountName}")).toBe("deployer");
    expect(await web.oc("auth", "can-i", "update", "rc", `--as=system:serviceaccount:${web.name}:deployer`)).toBe(
      "yes",
    );

    await web.apply(web.manifest({ template: web.template(release(2)), strategy: custom(1) }));
    await web.awaitRevisions("web-1 Complete 1", "web-2 Failed 0");
    expect(await web.rolloutLog()).toContain("\ndeploying web-2\n");
  });
});
