import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { giveWay } from "./fair-queue.ts";

test("flows take turns, however many steps each has waiting", async () => {
  const order = [];
  await Promise.all([..."aaaabbc"].map((flow) => giveWay(flow).then(() => order.push(flow))));
  expect(order.join("")).toBe("abcabaa");
});

test("what does not queue gets a turn of the event loop after each long step", async () => {
  const order = [];
  const step = async () => {
    await giveWay("heavy");
    void nextTurn().then(() => order.push("pull"));
    await Promise.resolve();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    order.push("step");
  };
  await Promise.all([step(), step(), step()]);
  expect(order).toEqual(["step", "pull", "step", "pull", "step"]);
});
