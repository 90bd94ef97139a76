import { setImmediate as nextTurn, setTimeout as pause } from "node:timers/promises";
import { chunks } from "./collections.ts";

/** Called between the steps of a long job. It lets other work in, and throws if the job is to stop. */
export type Pace = () => Promise<void>;

/** For a job that has its process to itself. */
export const unpaced: Pace = async () => undefined;

const SLICE_MS = 10;
/** A turn of the event loop that takes longer than this has done other work, or else collected garbage. */
const BUSY_TURN_MS = 0.15;
/** This many busy turns in a row mean load, since garbage collection seldom lasts so long. */
const BUSY_TURNS_OF_A_LOAD = 3;
const REST_PER_WORK = 2;

/** Runs at full speed while the process is otherwise idle, and by default takes a third of the time while it is not. */
export function pacer(signal: AbortSignal | undefined, restPerWork = REST_PER_WORK): Pace {
  let since = performance.now();
  let busyTurns = 0;
  return async () => {
    signal?.throwIfAborted();
    const worked = performance.now() - since;
    if (worked < SLICE_MS) return;
    const before = performance.now();
    // Only the second turn is sure to have polled the sockets.
    await nextTurn();
    await nextTurn();
    busyTurns = performance.now() - before > BUSY_TURN_MS ? busyTurns + 1 : 0;
    if (restPerWork > 0 && busyTurns >= BUSY_TURNS_OF_A_LOAD)
      await pause(Math.min(worked, 10 * SLICE_MS) * restPerWork);
    signal?.throwIfAborted();
    since = performance.now();
  };
}

/** For work that others wait for, such as a transaction or an admission. It lets other work in, and never rests. */
export function unresting(): Pace {
  return pacer(undefined, 0);
}

/** Few enough for the values of one statement, and for one step of a job. */
export const BATCH_SIZE = 500;

/** Gives items in batches, and keeps the pace between them. */
export async function* batches<T>(items: Iterable<T>, pace = unresting(), size = BATCH_SIZE): AsyncGenerator<T[]> {
  for (const some of chunks([...items], size)) {
    yield some;
    await pace();
  }
}

/** Asks a question of each batch of items, and gives all the answers. */
export async function inBatches<T, R>(
  items: Iterable<T>,
  ask: (some: T[]) => R[] | Promise<R[]>,
  pace?: Pace,
): Promise<R[]> {
  const answers: R[][] = [];
  for await (const some of batches(items, pace)) answers.push(await ask(some));
  return answers.flat() as R[];
}

/** Reads page after page, each starting behind the last item of the one before, until one comes short. */
export async function* pages<T>(
  size: number,
  pace: Pace,
  read: (last: T | undefined, size: number) => Promise<T[]>,
): AsyncGenerator<T[]> {
  for (let last: T | undefined; ; ) {
    const page = await read(last, size);
    if (page.length > 0) yield page;
    await pace();
    if (page.length < size) return;
    last = page.at(-1);
  }
}
