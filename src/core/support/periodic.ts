import { messageOf } from "./errors.ts";
import type { Log } from "./log.ts";
import { pauseUnlessAborted } from "./wait.ts";

/** Runs a task now and then again after each interval, until the signal aborts. A failure is logged. */
export async function periodically(
  { log, signal }: { log: Log; signal: AbortSignal },
  what: string,
  intervalMs: number,
  task: () => Promise<unknown>,
): Promise<void> {
  while (!signal.aborted) {
    await task().catch((error: unknown) => signal.aborted || log.warn(`${what} failed: ${messageOf(error)}`));
    await pauseUnlessAborted(intervalMs, signal);
  }
}
