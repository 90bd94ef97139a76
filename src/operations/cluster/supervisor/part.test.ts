import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "#core/support/testing/scratch";
import { waitFor } from "#core/support/wait";
import { identify } from "../processes.ts";
import { LogFile } from "./log-file.ts";
import { SupervisedProcess } from "./part.ts";

function supervise(command: string[], stopTimeoutMs?: number) {
  const path = join(scratchFolder(), "part.log");
  const part = new SupervisedProcess({ name: "part", command, stopTimeoutMs }, new LogFile(path));
  onTestFinished(() => part.stop());
  const log = () => readFileSync(path, "utf8");
  return { part, log, printed: (pattern: RegExp) => waitFor("its output", () => log().match(pattern)?.[0]) };
}

describe.skipIf(process.platform !== "linux")("a part", () => {
  test("is restarted, and its quick exits are counted", async () => {
    const { part, log } = supervise(["sh", "-c", "echo oops >&2; exit 3"]);
    await waitFor("two exits", () => part.state.quickExits === 2);
    expect(part.state.lastExit).toBe("exited with 3");
    expect(log()).toContain("oops");
  });

  test("that cannot be started says why", async () => {
    const { part } = supervise(["/no/such/program"]);
    expect(await waitFor("a failure", () => part.state.lastExit)).toMatch(/could not start.*ENOENT/);
  });

  test("takes its children with it when it is killed", async () => {
    const { part, printed } = supervise(["sh", "-c", "sleep 600 & echo $!; wait"]);
    const child = Number(await printed(/^\d+$/m));
    process.kill(Number(part.state.pid), "SIGKILL");
    await waitFor("a restart", () => part.state.restarts === 1);
    await waitFor("its child to end", () => !identify(child));
  });

  test("that ignores SIGTERM is killed when its time is up", async () => {
    const { part, printed } = supervise(["sh", "-c", "trap '' TERM; echo ready; sleep 600"], 50);
    await printed(/^ready$/m);
    await part.stop();
    expect(part.state.lastExit).toBe("was killed by SIGKILL");
  });
});

test("a log keeps two generations", () => {
  const path = join(scratchFolder(), "part.log");
  const log = new LogFile(path, 4);
  for (const text of ["first", "second", "third"]) log.write(text);
  expect([readFileSync(`${path}.1`, "utf8"), readFileSync(path, "utf8")]).toEqual(["second", "third"]);
  expect(existsSync(`${path}.2`)).toBe(false);
});
