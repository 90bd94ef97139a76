import { expect, test, vi } from "vitest";
import { batched } from "./concurrency.ts";

test("calls of one turn share a load, up to the limit, and a later call gets a load of its own", async () => {
  const load = vi.fn(async (keys) => keys.map((key) => key * 10));
  const get = batched(2, load);
  expect(await Promise.all([1, 2, 3].map(get))).toEqual([10, 20, 30]);
  expect(await get(4)).toBe(40);
  expect(load.mock.calls).toEqual([[[1, 2]], [[3]], [[4]]]);
});

test("a load that fails fails its own callers only", async () => {
  const get = batched(2, async (keys) => (keys.includes("bad") ? Promise.reject(new Error("away")) : keys));
  const outcomes = await Promise.allSettled(["one", "bad", "three"].map(get));
  expect(outcomes.map(({ status }) => status)).toEqual(["rejected", "rejected", "fulfilled"]);
});
