import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { systemCall } from "#runtime/api/resource";
import { parseJournal } from "../rollout/journal.ts";
import { ANNOTATIONS, TASK_OF, TASK_TYPE } from "../rollout/names.ts";
import { readRevision } from "../rollout/revision.ts";
import { rolloutLog } from "./rollout-log.ts";

const STORY = [{ text: "Running", pod: { name: "hook", uid: "1" } }, { text: "Waiting" }, { text: "Over" }];

/** Each moment is how much has been told, and the phase and restarts of the hook's pod. A read of the revision brings the next. */
async function follow(...moments: [number, string, number?][]): Promise<string> {
  function revision() {
    const [told] = moments[0];
    const story = STORY.slice(0, told).map((entry) => ({ at: 0, ...entry }));
    const annotations = {
      [ANNOTATIONS.phase]: told < STORY.length ? "Running" : "Failed",
      [ANNOTATIONS.journal]: JSON.stringify({ ...parseJournal(undefined), story, told }),
    };
    return { metadata: { name: "web-1", annotations } };
  }
  const kube = {
    async find(type: unknown) {
      const metadata = { uid: "1", labels: { [TASK_OF]: "web-1", [TASK_TYPE]: "hook-pre" } };
      const [, phase, restartCount = 0] = moments[0];
      const status = { phase, containerStatuses: [{ name: "lifecycle", restartCount }] };
      if (type === Pods) return { metadata, spec: { restartPolicy: "OnFailure" }, status };
      if (moments.length > 1) moments.shift();
      return revision();
    },
    stream: async () => ["output\n"],
  };
  const call = { ...systemCall({ namespace: "shop" }), query: new URLSearchParams("follow=true") };
  return text(await rolloutLog(kube as unknown as KubeClient, readRevision(revision()), call));
}

test("a follower gets the output of a hook that starts only after the story has told of a wait", async () => {
  const whole = "--> Running\n--> Waiting\noutput\n--> Over\n";
  expect(await follow([1, "Pending"], [2, "Pending"], [2, "Running"], [3, "Failed"])).toBe(whole);
  expect(await follow([1, "Pending"], [2, "Pending"], [3, "Failed"])).toBe(whole);
});

test("a follower does not wait for a pod that is still pending when the rollout is over", async () => {
  const whole = "--> Running\n--> Waiting\n--> Over\n";
  expect(await follow([1, "Pending"], [2, "Pending"], [3, "Pending"])).toBe(whole);
  expect(await follow([3, "Pending"])).toBe(whole);
});

test("a follower gets each run of a hook that is retried", async () => {
  const runs = "output\n--> pre: Retrying hook pod (retry #1)\noutput\n--> pre: Retrying hook pod (retry #2)\noutput\n";
  const moments = [0, 0, 1, 1, 2].map((restarts) => [1, "Running", restarts]);
  expect(await follow(...moments, [3, "Failed", 2])).toBe(`--> Running\n${runs}--> Waiting\n--> Over\n`);
});
