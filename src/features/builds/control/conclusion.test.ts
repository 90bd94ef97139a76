import type { Pod } from "kubernetes-types/core/v1.js";
import { expect, test } from "vitest";
import { readOutcome } from "../pod/outcome.ts";
import type { Build } from "../schema.ts";
import { concluded } from "./conclusion.ts";

const build = { metadata: { namespace: "shop", name: "web-1" }, spec: {} } as Build;
const findingOf = (phase, message, lastLines = []) =>
  concluded(build, { phaseStatus: { phase, message }, lastLines }, 0).status?.finding;

test("a failed build carries the cause that its message or the end of its log shows", () => {
  const pull = "Pulling the base image failed: reading manifest 99 in quay.io/team/node: manifest unknown";
  expect(findingOf("Failed", pull)).toMatchObject({ cause: "tag-not-found" });
  expect(findingOf("Failed", "Building failed", ["tar: no space left on device"])).toMatchObject({
    cause: "disk-full",
  });
});

test("with no deeper cause, it carries its own message and the way to its log", () => {
  expect(findingOf("Failed", "Building failed: exit status 1", ["npm error connection refused"])).toEqual({
    cause: "build-failed",
    summary: "Building failed: exit status 1.",
    fix: "oc -n shop logs build/web-1",
  });
  expect(findingOf("Cancelled", "The build was cancelled by the user.")).toBeUndefined();
});

test("that the build pulled its images does not make a later error one of a pull", () => {
  const error = "RUN curl http://db: connection refused";
  const message = JSON.stringify({ stages: [{ name: "PullImages" }], step: { error } });
  const status = { containerStatuses: [{ name: "build", state: { terminated: { exitCode: 1, message } } }] };
  const pod = { spec: { containers: [{ name: "build" }] }, status } as Pod;
  const outcome = readOutcome(pod);
  const ended = concluded(build, { phaseStatus: { phase: "Failed", message: error }, outcome, lastLines: [], pod }, 0);
  expect(ended.status?.finding?.cause).toBe("build-failed");
});
