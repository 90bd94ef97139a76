import { setImmediate as nextTurn, setTimeout as pause } from "node:timers/promises";
import { append } from "./collections.ts";
import type { Pace } from "./pace.ts";

// Work that can wait runs in steps, a few milliseconds of them in each turn of the event loop. Whatever does not queue
// here, such as a pull, therefore waits for one step at most in each turn.

const SLICE_MS = 2;
/** A step this long is followed by a rest, in which a request that takes many turns can finish. */
const LONG_STEP_MS = 20;
const MAX_REST_MS = 100;

/** The steps that wait, by flow, in the order in which the flows are served. */
const waiting = new Map<string, (() => void)[]>();
let isRunning = false;

/** Waits for the next step of a flow, such as one user's requests. Flows take turns, however many steps each has. */
export function giveWay(flow: string): Promise<void> {
  return new Promise((resume) => {
    append(waiting, flow, resume);
    if (!isRunning) void run();
  });
}

/** Gives way whenever a job has run for a slice, so that it costs a short job nothing. */
export function fairPace(flow: string): Pace {
  let since = performance.now();
  return async () => {
    if (performance.now() - since < SLICE_MS) return;
    await giveWay(flow);
    since = performance.now();
  };
}

async function run(): Promise<void> {
  isRunning = true;
  while (waiting.size > 0) {
    await nextTurn();
    const ms = await runSlice();
    if (ms > LONG_STEP_MS) await pause(Math.min(ms / 2, MAX_REST_MS));
  }
  isRunning = false;
}

async function runSlice(): Promise<number> {
  const startedAt = performance.now();
  for (const [flow, steps] of waiting) {
    steps.shift()?.();
    waiting.delete(flow);
    if (steps.length > 0) waiting.set(flow, steps);
    // A tick that a microtask asks for comes after all microtasks, and so after the whole step.
    await new Promise((resolve) => process.nextTick(resolve));
    if (performance.now() - startedAt >= SLICE_MS) break;
  }
  return performance.now() - startedAt;
}
