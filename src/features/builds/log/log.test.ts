import { EventEmitter, on } from "node:events";
import { expect, test, vi } from "vitest";
import { keyOf, pathOf } from "#core/kinds/objects";
import { Builds } from "../schema.ts";
import { buildApi } from "../testing/build-api.ts";
import { logRecorder, MAX_LINE } from "./recorder.ts";
import { KEPT, tailOf } from "./stored.ts";

const timeOf = (index) => `2030-01-01T00:00:10.${String(index).padStart(9, "0")}Z`;

/** A running build, and a kubelet that gives its whole log to every reader, in pieces that end anywhere. */
async function logged() {
  const api = await buildApi();
  await api.create();
  const build = await api.start();
  const written: string[] = [];
  const events = new EventEmitter();
  const kubelet = {
    async stream(_, { query, signal }) {
      const [text, later] = [written.join(""), on(events, "line", { signal })];
      return (async function* () {
        for (let at = 0; at < text.length; at += 50_001) yield text.slice(at, at + 50_001);
        if (query.follow) for await (const [line] of later) yield line;
      })();
    },
  };
  const path = pathOf(Builds, keyOf(build), "log");
  return {
    ...api,
    build,
    path,
    newRecorder: () => logRecorder(api.context, kubelet),
    read: (query = {}) => api.kube.request<string>("GET", path, { query }),
    say(...lines) {
      for (const line of lines) events.emit("line", written[written.push(`${timeOf(written.length)} ${line}\n`) - 1]);
    },
  };
}

test("a follower gets each line once, across a restart of the server, and then how the build ended", async () => {
  const { build, say, newRecorder, kube, path, end, context } = await logged();
  let followed = "";
  const following = (async () => {
    for await (const piece of await kube.stream(path, { query: { follow: true } })) followed += piece;
  })();
  const first = newRecorder();
  first.follow(build);
  say("one", "two");
  await vi.waitFor(() => expect(followed).toBe("one\ntwo\n"), 10_000);
  await first.stop(build);

  say("three", "", "with \0 and é");
  await newRecorder().catchUp(build);
  await end(build, { phase: "Error", reason: "BuildPodDeleted", message: "It was deleted." });
  await following;
  expect(followed).toBe("one\ntwo\nthree\n\nwith \uFFFD and é\n[Error, BuildPodDeleted] It was deleted.\n");

  await kube.delete(Builds, keyOf(build));
  await newRecorder().catchUp(build);
  expect(await tailOf(context.store.db, build, 10)).toEqual([]);
});

test("the options of oc logs", async () => {
  const { build, say, newRecorder, read, end } = await logged();
  expect(await read()).toBe("[New] The build has not started yet.\n");
  say("one", "two", "three");
  await newRecorder().catchUp(build);
  await end(build);
  expect(await read({ tailLines: 2 })).toBe("two\nthree\n");
  expect(await read({ limitBytes: 5 })).toBe("one\nt");
  expect(await read({ tailLines: 1, timestamps: true })).toBe(`${timeOf(2)} three\n`);
  expect(await read({ sinceTime: "2030-01-01T00:01:00Z" })).toBe("");
  await expect(read({ tailLines: -1 })).rejects.toMatchObject({ reason: "BadRequest" });
});

test("a log that is too long keeps its start and its end, and says so", async () => {
  const { build, say, newRecorder, read, end } = await logged();
  say("first", "y".repeat(5 * MAX_LINE), ...Array.from({ length: 6000 }, () => "x".repeat(1000)), "last");
  await newRecorder().catchUp(build);
  await end(build);
  const text = await read();
  const lines = text.trimEnd().split("\n");
  expect([lines[0], lines.at(-1)]).toEqual(["first", "last"]);
  expect(lines[1].length).toBeLessThan(MAX_LINE);
  expect(lines.filter((line) => line.includes("its middle is left out"))).toHaveLength(1);
  expect(text.length / (KEPT.start + KEPT.end)).toBeCloseTo(1, 1);
});

test("a tail spans pieces, and counts the closing remark", async () => {
  const { build, say, newRecorder, read, end, context } = await logged();
  const lines = Array.from({ length: 40_000 }, (_, at) => `${at}`);
  for (const line of lines) say(line);
  await newRecorder().catchUp(build);
  await end(build, { phase: "Failed", message: "It failed." });
  const all = [...lines, "[Failed] It failed."].map((line) => `${line}\n`);
  for (const tailLines of [0, 1, 2, 35_000, 50_000])
    expect(await read({ tailLines })).toBe(all.slice(Math.max(all.length - tailLines, 0)).join(""));
  expect(await tailOf(context.store.db, build, 3000)).toEqual(lines.slice(-3000));
});
