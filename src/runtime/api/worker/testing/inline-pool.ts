import { setImmediate as nextTurn } from "node:timers/promises";
import { type Job, type Outcome, runJob } from "../job.ts";

/** Stands in for the threads when tests run the source, which a thread cannot load. */
export async function runInThread(job: Job): Promise<Outcome> {
  await nextTurn();
  return structuredClone(await runJob(structuredClone(job)));
}
