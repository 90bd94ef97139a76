import { Failure, messageOf } from "#core/support/errors";
import { pauseUnlessAborted, unlessAborted, type WaitOptions } from "#core/support/wait";
import type { DataDirectory } from "#runtime/config/data-directory";
import { describeFault, logPath } from "./logs.ts";
import { supervisorOf } from "./run-record.ts";
import type { PartState } from "./supervisor/protocol.ts";

const CRASH_LOOP_EXITS = 4;
const STEP_TIMEOUT_MS = 120_000;

/** Runs a step that depends on `part`. If it fails, the error names the part and its log. */
export type RunStep = <T>(part: string, run: (wait: WaitOptions) => Promise<T>) => Promise<T>;

/** Runs steps that wait for the cluster, and cuts them short as soon as some part keeps crashing. */
export async function withCrashLoopWatch<T>(data: DataDirectory, steps: (step: RunStep) => Promise<T>): Promise<T> {
  const ended = new AbortController();
  const { signal } = ended;
  const wait = { signal, timeoutMs: STEP_TIMEOUT_MS, intervalMs: 50 };
  const step: RunStep = (part, run) =>
    unlessAborted(run(wait), signal).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new Failure(`${part}: ${messageOf(error)}\n  log: ${logPath(data, part)}`);
    });
  const before = await supervisorOf(data).list();
  const watching = watch(data, before, signal).catch((fault: unknown) => ended.abort(fault));
  try {
    return await steps(step);
  } finally {
    ended.abort();
    await watching;
  }
}

async function watch(data: DataDirectory, before: PartState[], signal: AbortSignal): Promise<void> {
  const earlierExits = new Map(before.map(({ name, quickExits }) => [name, quickExits]));
  while (!signal.aborted) {
    const parts = await supervisorOf(data)
      .list()
      .catch(async () => Promise.reject(new Failure(await describeFault(data, "supervisor", "has ended"))));
    const crashing = parts.find(
      ({ name, quickExits }) => quickExits - (earlierExits.get(name) ?? 0) >= CRASH_LOOP_EXITS,
    );
    if (crashing) throw new Failure(await describeFault(data, crashing.name, `keeps failing: it ${crashing.lastExit}`));
    await pauseUnlessAborted(250, signal);
  }
}
