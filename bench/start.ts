// How long a local cluster takes to start and how much memory it rests in, beside a stock one on the same programs.
//
//   npx tsx bench/start.ts [--peer SCRIPT] [--rounds 3] [--rest 20]
//
// SCRIPT starts a stock one-node cluster with `SCRIPT up DIR`, and stops it with `SCRIPT down DIR`.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs } from "node:util";
import { table } from "#cli/output";
import { outputOf } from "#core/support/subprocess";
import { compiled } from "#operations/cluster/commands";
import { median, memoryUnder, secondsTaken } from "./support/measure.ts";
import { peerRunner } from "./support/peer.ts";

interface MeasuredRegistry {
  up(folder: string): Promise<unknown>;
  down(folder: string): Promise<unknown>;
}

interface Sample {
  seconds: number;
  mib: number;
}

const HELP_ROUNDS = 21;
const { values: options } = parseArgs({
  options: {
    peer: { type: "string" },
    rounds: { type: "string", default: "3" },
    rest: { type: "string", default: "20" },
  },
});
const scratch = await mkdtemp(join(tmpdir(), "berth-bench-"));
const node = (...args: string[]) => outputOf(process.execPath, args);
const berth = (...args: string[]) => node(compiled("cli/main.js"), ...args);

async function sample(name: string, { up, down }: MeasuredRegistry, restSeconds: number): Promise<Sample> {
  const folder = await mkdtemp(join(scratch, "data-"));
  try {
    const seconds = await secondsTaken(() => up(folder));
    await pause(restSeconds * 1000);
    const memory = Object.entries(memoryUnder(folder)).sort(([, a], [, b]) => b - a);
    const largest = memory.filter(([, mib]) => mib >= 5).map(([program, mib]) => `${program} ${mib.toFixed(0)}`);
    console.error(`${name}: ${seconds.toFixed(1)} s; MiB: ${largest.join(", ")}`);
    return { seconds, mib: memory.reduce((total, [, mib]) => total + mib, 0) };
  } finally {
    await down(folder);
  }
}

async function measureClusters(): Promise<string[][]> {
  const registries: Record<string, MeasuredRegistry> = {
    berth: {
      up: (folder) => berth("up", "--isolated", "--data", folder),
      down: (folder) => berth("down", "--data", folder),
    },
  };
  if (options.peer) {
    const peer = await peerRunner(resolve(options.peer), scratch);
    registries.peer = { up: (folder) => peer("up", folder), down: (folder) => peer("down", folder) };
  }
  const samples: Record<string, Sample[]> = {};
  for (const [name, contender] of Object.entries(registries)) await sample(`${name}, warming caches`, contender, 0);
  // In turns, so that a change in the machine's load falls on both.
  for (let round = 0; round < Number(options.rounds); round++) {
    for (const [name, contender] of Object.entries(registries)) {
      samples[name] = [...(samples[name] ?? []), await sample(name, contender, Number(options.rest))];
    }
  }
  const medians = (field: keyof Sample) =>
    ["berth", "peer"].map((name) => median((samples[name] ?? []).map((each) => each[field])));
  const [[ownTime = 0, peerTime = 0], [ownMemory = 0, peerMemory = 0]] = [medians("seconds"), medians("mib")];
  return [
    row("up, seconds", [ownTime, peerTime], 1, ownTime / peerTime, "×", 3),
    row("memory at rest, MiB", [ownMemory, peerMemory], 0, ownMemory - peerMemory, " more", 250),
  ];
}

async function measureHelp(): Promise<string[]> {
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < HELP_ROUNDS; round++) {
    times[0].push(await secondsTaken(() => berth("--help")));
    times[1].push(await secondsTaken(() => node("-e", "0")));
  }
  const [help = 0, bare = 0] = times.map((seconds) => median(seconds) * 1000);
  return row("--help against node -e 0, ms", [help, bare], 0, help / bare, "×", 3);
}

/** Without a peer, its figures are not numbers. */
function row(label: string, figures: number[], digits: number, result: number, unit: string, target: number): string[] {
  const show = (value: number, places: number, suffix = "") =>
    Number.isNaN(value) ? "-" : value.toFixed(places) + suffix;
  if (result > target) process.exitCode = 1;
  return [
    label,
    ...figures.map((value) => show(value, digits)),
    show(result, unit === "×" ? 2 : 0, unit),
    `${target}${unit}`,
  ];
}

try {
  const rows = [await measureHelp(), ...(await measureClusters())];
  console.log(table(["MEASURE", "BERTH", "PEER", "RESULT", "AT MOST"], rows));
} finally {
  await rm(scratch, { recursive: true, force: true });
}
