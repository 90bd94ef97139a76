import { once } from "node:events";
import { createServer } from "node:http";
import { expect } from "vitest";
import { HOST_NAME } from "#operations/cluster/addresses";
import { test } from "../support/build-project.ts";
import { NO_CLUSTER } from "../support/machine.ts";
import { sharedHostPort, shared as site } from "../support/shared.ts";

test.skipIf(NO_CLUSTER)(
  "a build, its log and the upload behind it outlast a server that is killed",
  async ({ project, onTestFinished }) => {
    // The step counts aloud until the gate opens, so it spans the whole outage.
    const gate = `wget -q -O - http://${HOST_NAME}:${sharedHostPort} 2>/dev/null`;
    const count = `RUN n=0; until ${gate}; do echo tick $((n += 1)); sleep 0.2; done; echo ticked $n`;
    await project.configure([count], { triggers: [{ type: "ConfigChange" }] });
    await project.awaitBuilds("app-1 Running");
    const upload = await site.file("Dockerfile", "FROM base\nRUN echo uploaded-$((6 * 7))");
    await project.oc("start-build", "app", "--from-file", upload);
    await project.awaitLog("app-1", "tick 1\n");

    const pid = await site.pidOf("berth");
    process.kill(pid, "SIGKILL");
    await site.nextPidOf("berth", pid);
    await site.awaitHealthy();
    const server = createServer((_, response) => response.end()).listen(sharedHostPort, "127.0.0.1");
    onTestFinished(async () => void (await once(server.close(), "close")));
    await project.awaitBuilds("app-1 Complete", "app-2 Complete");

    const log = await project.oc("logs", "build/app-1");
    const length = Number(/^ticked (\d+)$/m.exec(log)?.[1]);
    expect(log.match(/^tick \d+$/gm)).toEqual(Array.from({ length }, (_, at) => `tick ${at + 1}`));
    expect(await project.oc("logs", "build/app-2")).toContain("uploaded-42");
  },
);
