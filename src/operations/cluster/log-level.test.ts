import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { scratchFolder } from "#core/support/testing/scratch";
import { DataDirectory } from "#runtime/config/data-directory";
import { controlPlaneParts } from "./control-plane.ts";
import { prepareRouter } from "./router.ts";
import { defaultSettings } from "./settings.ts";
import { startCluster } from "./up.ts";

afterEach(() => vi.unstubAllEnvs());

const programs = new Proxy({}, { get: (_, name) => ({ path: `/bin/${String(name)}` }) });

test.each([
  ["debug", { BERTH_LOG_LEVEL: "debug" }],
  ["", {}],
])("with the log level %j, the server and the router get %j", async (level, env) => {
  vi.stubEnv("BERTH_LOG_LEVEL", level);
  const data = new DataDirectory(scratchFolder());
  const { berth } = controlPlaneParts(programs, data.path("cluster"), data.root);
  const router = await prepareRouter({ data, settings: await defaultSettings(), programs });
  expect([berth.env, router.env]).toEqual([env, env]);
});

test("an unknown log level is refused before anything is made", async () => {
  vi.stubEnv("BERTH_LOG_LEVEL", "loud");
  const data = new DataDirectory(join(scratchFolder(), "new"));
  await expect(startCluster(data, { isolated: true }, vi.fn())).rejects.toThrow("BERTH_LOG_LEVEL must be one of");
  expect(existsSync(data.root)).toBe(false);
});
