import { readdirSync, readFileSync } from "node:fs";
import { childrenOf } from "#operations/cluster/processes";

export async function secondsTaken(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/** The proportional set size in MiB, by program, of the processes that name `folder` and of their descendants. */
export function memoryUnder(folder: string): Record<string, number> {
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  const family = new Set(pids.filter((pid) => readProc(pid, "cmdline").includes(folder)));
  for (const pid of family) for (const child of childrenOf(pid)) family.add(child);

  const byProgram: Record<string, number> = {};
  for (const pid of family) {
    const name = readProc(pid, "comm").trim();
    const kib = Number(readProc(pid, "smaps_rollup").match(/^Pss:\s+(\d+)/m)?.[1] ?? 0);
    byProgram[name] = (byProgram[name] ?? 0) + kib / 1024;
  }
  return byProgram;
}

function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    // It has ended since it was listed.
    return "";
  }
}
