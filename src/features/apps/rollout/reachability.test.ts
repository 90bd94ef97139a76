import { setImmediate as settled } from "node:timers/promises";
import { expect, test } from "vitest";
import { trackReachability } from "./reachability.ts";

test("contact starts anew after a failure or a silence, and lasts otherwise", async () => {
  let [now, isUp] = [0, true];
  const since = trackReachability(
    () => (isUp ? Promise.resolve() : Promise.reject(new Error("down"))),
    () => now,
  );
  const sinceAt = async (time: number) => {
    now = time;
    since();
    await settled();
    return since();
  };
  expect([await sinceAt(1000), await sinceAt(2000), await sinceAt(6000)]).toEqual([1000, 1000, 1000]);
  isUp = false;
  expect(await sinceAt(7000)).toBe(7000);
  await settled();
  isUp = true;
  expect([await sinceAt(8000), await sinceAt(9000)]).toEqual([8000, 8000]);
  expect(await sinceAt(60_000)).toBe(60_000);
});
