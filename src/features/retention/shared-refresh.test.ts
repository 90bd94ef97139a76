import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { sharedWithinPrunes } from "./shared-refresh.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Gives how many looks have been made once each request, a user and the pause before it, is answered. */
async function looksAfter(requests, lookMs) {
  const look = vi.fn(async () => {
    await Promise.resolve();
    vi.advanceTimersByTime(lookMs);
  });
  const lookFor = sharedWithinPrunes(look);
  for (const [user, pauseMs] of requests) {
    vi.advanceTimersByTime(pauseMs);
    await lookFor(user);
  }
  return look.mock.calls.length;
}

const steady = (count, pauseMs, user = "ann") => Array.from({ length: count }, () => [user, pauseMs]);

test.each([
  ["a steady pruner shares a look for ten times as long as it took", steady(10, 500), 500, 1],
  ["and then has another", steady(11, 500), 500, 2],
  ["but never for over a minute", steady(61, 1000), 30_000, 2],
  ["another user has a look of their own", [...steady(2, 10), ...steady(2, 10, "bob"), ...steady(2, 10)], 500, 2],
  ["so has the same user after a pause", [...steady(2, 10), ...steady(1, 1500)], 500, 2],
  ["a pause shorter than a look is none", steady(3, 1500), 2000, 1],
])("%s", async (_, requests, lookMs, looks) => {
  expect(await looksAfter(requests, lookMs)).toBe(looks);
});

test("requests that come during a look share its failure, and the next prune does not", async () => {
  const look = vi.fn().mockRejectedValueOnce(new Error("blind")).mockResolvedValue(undefined);
  const lookFor = sharedWithinPrunes(look);
  const outcomes = await Promise.allSettled([lookFor("ann"), lookFor("ann")]);
  expect(outcomes.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  await expect(lookFor("ann")).resolves.toBeUndefined();
});
