import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { StatusError } from "#core/kinds/status";
import { SECOND } from "#core/support/duration";
import { hasCode } from "#core/support/errors";
import type { Job, Outcome } from "./job.ts";

/** A flow has one job at a time, so two threads leave one for the others. */
const THREADS = 2;
const MAX_HEAP_MIB = 512;
const MAX_JOB_SECONDS = 30;
const IDLE_MS = 30 * SECOND;

/** Each with the timer that ends it. */
const idle = new Map<Worker, NodeJS.Timeout>();
const waiting: (() => void)[] = [];
let busy = 0;

/** Runs a job in a worker thread. Threads start when they are needed, and never keep the process alive. */
export async function runInThread(job: Job): Promise<Outcome> {
  if (busy < THREADS) busy++;
  else await new Promise<void>((resume) => waiting.push(resume));
  try {
    return await runIn(takeWorker(), job);
  } finally {
    const next = waiting.shift();
    if (next) next();
    else busy--;
  }
}

function takeWorker(): Worker {
  for (const [worker, timer] of idle) {
    clearTimeout(timer);
    idle.delete(worker);
    return worker;
  }
  const resourceLimits = { maxOldGenerationSizeMb: MAX_HEAP_MIB };
  const worker = new Worker(new URL("./main.js", import.meta.url), { resourceLimits });
  // An error ends the thread, and would end the process too if it came between two jobs.
  return worker.on("error", () => idle.delete(worker));
}

async function runIn(worker: Worker, job: Job): Promise<Outcome> {
  try {
    worker.postMessage(job);
    const answer = once(worker, "message", { signal: AbortSignal.timeout(MAX_JOB_SECONDS * SECOND) });
    worker.unref();
    const [outcome] = await answer;
    idle.set(worker, setTimeout(() => idle.delete(worker) && worker.terminate(), IDLE_MS).unref());
    return outcome;
  } catch (error) {
    await worker.terminate();
    if (!hasCode(error, "ABORT_ERR", "ERR_WORKER_OUT_OF_MEMORY")) throw error;
    const limits = `${MAX_JOB_SECONDS} s or ${MAX_HEAP_MIB} MiB`;
    throw new StatusError("RequestEntityTooLarge", `the request takes more than ${limits} to process`);
  }
}
