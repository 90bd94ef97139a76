import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { WorkQueue } from "./work-queue.ts";

function queueOf(reconcile) {
  const stopping = new AbortController();
  onTestFinished(() => stopping.abort());
  return new WorkQueue(reconcile, { name: "test", log: { warn() {}, debug() {} }, signal: stopping.signal });
}

test("a key added during its own run runs once more, afterwards", async () => {
  const finishers = [];
  const queue = queueOf(() => new Promise((resolve) => finishers.push(resolve)));
  queue.add({ name: "a" });
  await vi.waitUntil(() => finishers.length === 1);
  for (let times = 0; times < 3; times++) queue.add({ name: "a" });
  queue.add({ name: "b" });
  await vi.waitUntil(() => finishers.length > 1);
  expect(finishers).toHaveLength(2);
  finishers[0]();
  await vi.waitUntil(() => finishers.length > 2);
  expect(finishers).toHaveLength(3);
});

test("a failure is tried again, and so is a run that asks for it", async () => {
  const reconcile = vi.fn().mockRejectedValueOnce(new Error("once")).mockResolvedValueOnce({ againInMs: 1 });
  queueOf(reconcile).add({ namespace: "a", name: "b" });
  await expect.poll(() => reconcile.mock.calls).toEqual(Array(3).fill([{ namespace: "a", name: "b" }]));
});

test("a key that rests runs once afterwards for all that was added, and holds up no other", async () => {
  const runs = [];
  const queue = queueOf(async ({ name }) => ({ restMs: runs.push(name) === 1 ? 200 : 0 }));
  for (const name of "aaab") {
    queue.add({ name });
    await nextTurn();
  }
  await expect.poll(() => runs).toEqual(["a", "b", "a"]);
});
