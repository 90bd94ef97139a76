import { readdirSync, utimesSync } from "node:fs";
import { afterEach, expect, test, vi } from "vitest";
import { cachePath } from "#core/support/cache";
import { DAY } from "#core/support/duration";
import { scratchFolder } from "#core/support/testing/scratch";
import { assembleImage } from "./assemble.ts";
import { sharedImage } from "./image-cache.ts";

afterEach(() => vi.unstubAllEnvs());

test("a new image removes those that nobody has used for a week", async () => {
  vi.stubEnv("XDG_CACHE_HOME", scratchFolder());
  const make = vi.fn(() => assembleImage({ layers: [{ "/file": { content: "text" } }], config: {} }));
  const idleDays = { recent: 6, idle: 8, reused: 8 };
  for (const name of Object.keys(idleDays)) await sharedImage(name, make);
  for (const [name, days] of Object.entries(idleDays)) {
    const then = new Date(Date.now() - days * DAY);
    utimesSync(cachePath("images", name), then, then);
  }

  await sharedImage("reused", make);
  await Promise.all([sharedImage("new", make), sharedImage("newer", make)]);
  expect(readdirSync(cachePath("images")).sort()).toEqual(["lock", "new", "newer", "recent", "reused"]);
  expect(make).toHaveBeenCalledTimes(5);
});
