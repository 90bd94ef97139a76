import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { countBuilds } from "./metrics.ts";

test("every outcome has a series from the start", async () => {
  const metrics = new Registry();
  countBuilds(metrics)("Failed");
  expect((await metrics.metrics()).match(/^berth_.*/gm)).toEqual([
    'berth_builds_total{outcome="complete"} 0',
    'berth_builds_total{outcome="failed"} 1',
    'berth_builds_total{outcome="error"} 0',
    'berth_builds_total{outcome="cancelled"} 0',
  ]);
});
