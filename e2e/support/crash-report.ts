import { readdir, readFile } from "node:fs/promises";
import { NOTE_PREFIX } from "#operations/cluster/supervisor/log-file";
import type { Site } from "./site.ts";

const CRASH = new RegExp(`^${NOTE_PREFIX}\\S+ (exited with [1-9]|was killed by SIG(ABRT|BUS|ILL|SEGV))`);
const FIRST_LINE_OF_GO_CRASH = /^(panic|fatal error): /;
/** A server that a test has killed refuses the connection instead. */
const UNANSWERED = /failing or missing response .*(deadline exceeded|Client\.Timeout)/;
const QUOTED_LINES = 8;

/** The supervisor restarts a part within seconds, so all that a test sees of one is a request that failed. */
export async function reportCrashes({ data }: Site): Promise<void> {
  for (const log of await readdir(data.path("logs")).catch(() => [])) {
    const lines = (await readFile(data.path("logs", log), "utf8")).split("\n");
    // A kubelet ends at once if it starts before its containerd, which is expected.
    const end = lines.findIndex((line, at) => CRASH.test(line) && !lines[at - 1]?.includes("validate CRI"));
    if (end < 0) continue;
    const panic = lines.slice(0, end).findLastIndex((line) => FIRST_LINE_OF_GO_CRASH.test(line));
    const start = panic < 0 ? Math.max(0, end - QUOTED_LINES) : panic;
    const quoted = [...lines.slice(start, Math.min(end, start + QUOTED_LINES)), lines[end]];
    console.error([`A part crashed, says ${log}:`, ...quoted.map((line) => line?.slice(0, 200))].join("\n  "));
  }
}

/** While the API server takes Berth for unavailable, it answers 503 in its place, and `oc` does not say why. */
export async function reportTimeouts({ data }: Site): Promise<void> {
  const log = await readFile(data.path("logs", "kube-apiserver.log"), "utf8").catch(() => "");
  const timeouts = log.split("\n").filter((line) => UNANSWERED.test(line));
  if (timeouts.length === 0) return;
  const quoted = timeouts.slice(0, QUOTED_LINES).map((line) => line.slice(0, 400));
  console.error(["Berth left the API server waiting, says kube-apiserver.log:", ...quoted].join("\n  "));
}
