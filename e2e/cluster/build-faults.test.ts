import { once } from "node:events";
import { createServer } from "node:http";
import { expect } from "vitest";
import { HOST_NAME } from "#operations/cluster/addresses";
import { test } from "../support/build-project.ts";
import { eventually } from "../support/eventually.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { sharedHostPort, shared as site } from "../support/shared.ts";

test.skipIf(NO_CLUSTER)(
  "a build, its log and the upload behind it outlast a server that is down when a step ends and at the push",
  async ({ project, onTestFinished }) => {
    // The step counts aloud until the gate opens, so it spans the whole outage.
    const gate = `wget -q -O - http://${HOST_NAME}:${sharedHostPort} 2>/dev/null`;
    const count = `RUN n=0; until ${gate}; do echo tick $((n += 1)); sleep 0.2; done; echo ticked $n`;
    const output = { to: { kind: "ImageStreamTag", name: "base:built" } };
    await project.configure([count, "RUN echo second step"], { output, triggers: [{ type: "ConfigChange" }] });
    await project.awaitBuilds("app-1 Running");
    const upload = await site.file("Dockerfile", "FROM base\nRUN echo uploaded-$((6 * 7))");
    await project.oc("start-build", "app", "--from-file", upload);
    await project.awaitLog("app-1", "tick 1\n");

    const pid = await site.pidOf("berth");
    process.kill(pid, "SIGKILL");
    // The next server is held before it listens.
    const next = await site.nextPidOf("berth", pid);
    process.kill(next, "SIGSTOP");
    const resume = () => void process.kill(next, "SIGCONT");
    onTestFinished(resume);
    const server = createServer((_, response) => response.end()).listen(sharedHostPort, "127.0.0.1");
    onTestFinished(async () => void (await once(server.close(), "close")));
    const [kube, podLog] = [await site.kube(), `/api/v1/namespaces/${project.name}/pods/app-1-build/log`];
    await eventually(() => kube.request("GET", podLog)).toMatch(/goes on without it.*Pushing image.*Waiting up to/s);
    resume();
    await site.awaitHealthy();
    await project.awaitBuilds("app-1 Complete", "app-2 Complete");

    const log = await project.oc("logs", "build/app-1");
    const length = Number(/^ticked (\d+)$/m.exec(log)?.[1]);
    expect(log.match(/^tick \d+$/gm)).toEqual(Array.from({ length }, (_, at) => `tick ${at + 1}`));
    expect(log).toContain("Push successful");
    expect(await project.oc("logs", "build/app-2")).toContain("uploaded-42");
  },
);
