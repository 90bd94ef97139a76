import { readdirSync, readFileSync } from "node:fs";
import { hasCode } from "#core/support/errors";

/** Identifies one process, where a bare pid could be another's after an exit or a reboot. */
export interface ProcessIdentity {
  readonly pid: number;
  readonly birth: string;
}

export function identify(pid: number): ProcessIdentity | undefined {
  const stat = statOf(pid);
  if (!stat || stat.state === "Z") return undefined;
  return { pid, birth: `${readProc("sys/kernel/random/boot_id")?.trim()}/${stat.startTime}` };
}

export function isAlive({ pid, birth }: ProcessIdentity): boolean {
  return identify(pid)?.birth === birth;
}

export function childrenOf(parent: number): number[] {
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  return pids.filter((pid) => statOf(pid)?.parent === parent);
}

/** The pid that a process has in its own PID namespace. */
export function innerPidOf(pid: number): number {
  return Number(readProc(`${pid}/status`)?.match(/^NSpid:.*\s(\d+)$/m)?.[1]);
}

export function killIfPresent(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if (!hasCode(error, "ESRCH")) throw error;
  }
}

function statOf(pid: number): { state?: string; parent: number; startTime?: string } | undefined {
  const text = readProc(`${pid}/stat`);
  // The program's name comes before these fields, in parentheses, and may hold anything.
  const fields = text?.slice(text.lastIndexOf(")") + 2).split(" ");
  return fields && { state: fields[0], parent: Number(fields[1]), startTime: fields[19] };
}

function readProc(path: string): string | undefined {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch (error) {
    if (hasCode(error, "ENOENT", "ESRCH")) return undefined;
    throw error;
  }
}
