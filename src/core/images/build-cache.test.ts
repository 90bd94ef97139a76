import { expect, test } from "vitest";
import { MAX_CACHE_AGE_MS, MAX_CACHED_STEPS, staleSteps } from "./build-cache.ts";

test("the oldest steps go when there are too many, and any that is too old", () => {
  const history = Array.from({ length: MAX_CACHED_STEPS + 2 }, (_, id) => ({ id, tag: `step${id}`, createdAt: id }));
  expect(staleSteps(history, 1000)).toEqual(["step0", "step1"]);
  expect(staleSteps(history.slice(0, 3), MAX_CACHE_AGE_MS + 1)).toEqual(["step0", "step1"]);
});

test("a step that was cached again counts from then", () => {
  const history = [0, MAX_CACHE_AGE_MS].map((createdAt) => ({ id: createdAt, tag: "step", createdAt }));
  expect(staleSteps(history, MAX_CACHE_AGE_MS + 1)).toEqual([]);
});
