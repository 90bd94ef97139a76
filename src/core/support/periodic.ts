import { messageOf, unlessDiskFull } from "./errors.ts";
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

const ROOM_CHECK_MS = 2000;

/** Runs a write now. If the disk is full it returns all the same, and repeats the write until there is room. */
export async function writeWhenThereIsRoom(
  { log, signal }: { log: Log; signal: AbortSignal },
  what: string,
  write: () => Promise<unknown>,
): Promise<void> {
  const attempt = () => write().then(() => true, unlessDiskFull);
  if (await attempt()) return;
  log.warn(`${what} waits for room on the disk`);
  async function repeat(): Promise<void> {
    do await pauseUnlessAborted(ROOM_CHECK_MS, signal);
    while (!signal.aborted && !(await attempt()));
  }
  repeat().catch((error: unknown) => log.warn(`${what} failed: ${messageOf(error)}`));
}
