import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import { Failure, messageOf } from "./errors.ts";

/** How long and how often `waitFor` polls: by default for a minute, every 100 ms. */
export interface WaitOptions {
  timeoutMs?: number;
  intervalMs?: number;
  /** Ends the wait at once; its reason is thrown. */
  signal?: AbortSignal;
}

/** Polls until `probe` gives a truthy value. An error counts as "not yet", and is reported if time runs out. */
export async function waitFor<T>(
  what: string,
  probe: () => Promise<T | false | undefined> | T | false | undefined,
  { timeoutMs = 60_000, intervalMs = 100, signal }: WaitOptions = {},
): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    let cause = "";
    try {
      const value = await probe();
      if (value) return value;
    } catch (error) {
      cause = `: ${messageOf(error)}`;
    }
    if (performance.now() >= deadline) {
      throw new Failure(`gave up after ${Math.round(timeoutMs / 1000)} s waiting for ${what}${cause}`);
    }
    await pause(intervalMs);
  }
}

/** Repeats `work` until it throws no more. Its last error is reported if time runs out. */
export async function waitForSuccess(what: string, work: () => Promise<unknown>, options?: WaitOptions): Promise<void> {
  await waitFor(what, () => work().then(() => true), options);
}

/** The delay before retry number `attempt` (from 0): doubling from `firstMs` up to `maxMs`. */
export function backoff(attempt: number, firstMs: number, maxMs: number): number {
  return Math.min(firstMs * 2 ** attempt, maxMs);
}

/** Resolves after `ms`, or sooner when the signal aborts. */
export function pauseUnlessAborted(ms: number, signal: AbortSignal): Promise<void> {
  return pause(ms, undefined, { signal }).catch(() => undefined);
}

/** Gives up on work that may not heed the signal itself, such as a request whose TLS handshake hangs. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

export async function untilAborted(signal: AbortSignal): Promise<undefined> {
  if (!signal.aborted) await once(signal, "abort");
}

/** Gives `work` a signal that aborts with this one or after `ms`, and leaves no timer or listener behind. */
export async function withTimeout<T>(
  signal: AbortSignal,
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const timeout = new AbortController();
  const end = () => timeout.abort();
  const timer = setTimeout(end, signal.aborted ? 0 : ms);
  signal.addEventListener("abort", end);
  try {
    return await work(timeout.signal);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", end);
  }
}
