// How the time and memory of `berth why` grow with the size of a journal.
//
//   npx tsx bench/why.ts [--megabytes 100] [--runs 3]
//
// The peer is the same command on a tenth of the input. The journal is made up and piped in: one line in twenty is a
// failure, and no two lines name the same pod, so nothing can be folded. It is read with its line breaks and without.
import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { parseArgs } from "node:util";
import { table } from "#cli/output";
import { compiled } from "#operations/cluster/commands";
import { median, secondsTaken } from "./support/measure.ts";

const REPORT_PEAK = 'data:text/javascript,process.on("exit", () => console.error(process.resourceUsage().maxRSS))';

const { values: options } = parseArgs({
  options: { megabytes: { type: "string", default: "100" }, runs: { type: "string", default: "3" } },
});

function journalLine(n: number): string {
  const pod = `pod="shop/web-${n}"`;
  const image = `registry.example.com/shop/web:${n}`;
  const head = (level: string) => `Jan 05 10:00:01 n1 kubelet[7]: ${level}0105 10:00:01.000001       7 kubelet.go:100]`;
  if (n % 20 > 0)
    return `${head("I")} "SyncLoop (PLEG): event for pod" ${pod} event={"ID":"${n}","Type":"ContainerDied"}`;
  const error = `failed to pull and unpack image "${image}": failed to resolve reference "${image}": ${image}: not found`;
  return `${head("E")} "Error syncing pod, skipping" err=${JSON.stringify(`ErrImagePull: ${error}`)} ${pod}`;
}

function* journal(megabytes: number, joint: string): Generator<string> {
  for (let n = 0, size = 0; size < megabytes * 1e6; n += 500) {
    const piece = Array.from({ length: 500 }, (_, at) => journalLine(n + at) + joint).join("");
    size += piece.length;
    yield piece;
  }
}

async function run(megabytes: number, joint: string): Promise<{ seconds: number; mebibytes: number }> {
  const why = spawn(process.execPath, ["--import", REPORT_PEAK, compiled("cli/main.js"), "why", "-", "-o", "json"]);
  const [answer, peak] = [text(why.stdout), text(why.stderr)];
  const seconds = await secondsTaken(() => Promise.all([pipeline(journal(megabytes, joint), why.stdin), answer]));
  if (!(await answer).includes('"tag-not-found"')) throw new Error(`the cause was missed: ${await peak}`);
  return { seconds, mebibytes: Number(await peak) / 1024 };
}

const rows: string[][] = [];
for (const [shape, joint] of Object.entries({ lines: "\n", "one line": " " })) {
  let peer: number | undefined;
  for (const megabytes of [Number(options.megabytes) / 10, Number(options.megabytes)]) {
    const runs = [];
    for (let left = Number(options.runs); left > 0; left--) runs.push(await run(megabytes, joint));
    const seconds = median(runs.map((one) => one.seconds));
    peer ??= seconds;
    const peak = Math.max(...runs.map((one) => one.mebibytes));
    rows.push([shape, `${megabytes}`, seconds.toFixed(2), (seconds / peer).toFixed(1), peak.toFixed(0)]);
  }
}
console.log(table(["SHAPE", "MB", "SECONDS", "RATIO", "PEAK MIB"], rows));
