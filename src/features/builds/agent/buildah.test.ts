import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { script } from "#core/support/shell";
import { Buildah } from "./buildah.ts";
import { OUTAGE_LIMIT_MS } from "./server.ts";
import { serveBuild, testWorkspace } from "./testing/test-workspace.ts";

const OWN = "own.test:5000/team/app:latest";
const CACHE = "own.test:5000/openshift-build-cache/team.1";
const CUT_OFF = "dial tcp: connection refused";

/** A Buildah whose first calls fail with these errors, and a server that gives these statuses, and then 200. */
async function rig(errors: string[], statuses: number[] | (() => number) = []) {
  const { workspace, logged } = await testWorkspace({});
  const program = await workspace.write(
    "bin/buildah",
    script(
      'cd "$HOME"; [ "$1" != --version ] || exec echo buildah version 1.43.0',
      '[ "$1" != inspect ] || exec echo \'{"OCIv1": {}, "Docker": {}}\'',
      'echo "$*" >>calls; error=$(sed -n "$(wc -l <calls)p" errors)',
      '[ -z "$error" ] || { echo "Error: $error" >&2; exit 125; }',
      "printf done | tee digest image-id",
    ),
    0o700,
  );
  await workspace.write("errors", errors.join("\n"));
  vi.stubEnv("PATH", `${dirname(program)}:${process.env.PATH}`);
  await serveBuild(workspace, () => [Array.isArray(statuses) ? (statuses.shift() ?? 200) : statuses()]);
  workspace.job.cache = CACHE;
  const calls = async () => (await readFile(join(workspace.scratch, "calls"), "utf8")).trim().split("\n");
  const cacheFlags = async () => (await calls()).map((call) => call.match(/--(layers|cache-\w+)/g)?.join(" "));
  return { buildah: await Buildah.prepare(workspace), calls, cacheFlags, logged };
}

test.each([
  ["a push", (buildah) => buildah.push("id", OWN)],
  ["a push by an alias", (buildah) => buildah.push("id", "alias.test/team/app:latest")],
  ["a pull", async (buildah) => (await buildah.pull(OWN, {})).id],
])("%s waits out each outage", async (_, transfer) => {
  const { buildah, calls, logged } = await rig([CUT_OFF, CUT_OFF, CUT_OFF], [503, 503, 200, 200, 200, 429]);
  expect(await transfer(buildah)).toBe("done");
  expect(await calls()).toHaveLength(4);
  expect(logged.join("")).toContain("Waiting up to 5");
});

test.each([
  ["a refusal", OWN, "requested access to the resource is denied", 1],
  ["a failure while Berth is well", OWN, "the disk is full", 2],
  ["a failure of another registry", "other.test/team/app:latest", CUT_OFF, 1],
])("%s is not waited out", async (_, image, error, tries) => {
  const { buildah, calls } = await rig([error, error, error]);
  await expect(buildah.push("id", image)).rejects.toThrow(error);
  expect(await calls()).toHaveLength(tries);
});

test("an outage that does not end is named as the cause", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const { buildah } = await rig([CUT_OFF], () => {
    vi.setSystemTime(Date.now() + OUTAGE_LIMIT_MS);
    return 503;
  });
  await expect(buildah.push("id", OWN)).rejects.toThrow("Berth was unavailable for 5");
});

test.each([
  ["a cache", true, 200, "--layers --cache-to --cache-from"],
  ["an empty cache", true, 404, "--layers --cache-to"],
  ["a cache that is refused", true, 403, "--layers"],
  ["Berth down", true, 503, "--layers"],
  ["noCache", false, 200, "--layers"],
])("with %s, a build has the same layers", async (_, usesCache, status, flags) => {
  const { buildah, cacheFlags } = await rig([], [status]);
  await buildah.buildInLayers("FROM a", ".", [], usesCache);
  expect(await cacheFlags()).toEqual([flags]);
});

test("a build goes on without a cache that cannot be written, and a step that fails is not repeated", async () => {
  const { buildah, cacheFlags } = await rig([`failed pushing cache to "${CACHE}": ${CUT_OFF}`, "", "exit status 3"]);
  expect(await buildah.buildInLayers("FROM a", ".", [], true)).toBe("done");
  await expect(buildah.buildInLayers("FROM a", ".", [], true)).rejects.toThrow("exit status 3");
  const cached = "--layers --cache-to --cache-from";
  expect(await cacheFlags()).toEqual([cached, "--layers", cached]);
});
