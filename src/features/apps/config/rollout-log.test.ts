import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { systemCall } from "#runtime/api/resource";
import { parseJournal } from "../rollout/journal.ts";
import { ANNOTATIONS, TASK_OF } from "../rollout/names.ts";
import { readRevision } from "../rollout/revision.ts";
import { rolloutLog } from "./rollout-log.ts";

const STORY = [{ text: "Running", pod: { name: "hook", uid: "1" } }, { text: "Waiting" }, { text: "Over" }];

/** Each moment is how much has been told, and the phase of the hook's pod. A read of the revision brings the next. */
async function follow(...moments: [number, string][]): Promise<string> {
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
      const metadata = { uid: "1", labels: { [TASK_OF]: "web-1" } };
      if (type === Pods) return { metadata, status: { phase: moments[0][1] } };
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
