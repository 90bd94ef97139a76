import { fairPace, giveWay } from "#core/support/fair-queue";
import { KeyedMutex } from "#core/support/keyed-mutex";
import { type Packed, pack, resultOf } from "./job.ts";
import { runInThread } from "./thread-pool.ts";

/** A pure function of JSON data, run for a flow such as one user's requests. */
export type Task<Args extends unknown[], Result> = (flow: string, ...args: Args) => Promise<Awaited<Result>>;

const flows = new KeyedMutex();

/**
 * Runs `work` in a worker thread, unless `isLarge` says that it will be quick. The module at the URL `module` must
 * export it under its own name.
 */
export function workerTask<Args extends unknown[], Result>(
  module: string,
  work: (...args: Args) => Result,
  isLarge: (...args: Args) => boolean = () => true,
): Task<Args, Result> {
  return async (flow, ...args): Promise<Awaited<Result>> => {
    if (!isLarge(...args)) return await work(...args);
    const outcome = await flows.run(flow, async () => {
      await giveWay(flow);
      const pace = fairPace(flow);
      const packed: Packed[] = [];
      for (const arg of args) {
        packed.push(await pack(arg, pace));
        await pace();
      }
      return runInThread({ module, name: work.name, args: packed });
    });
    await giveWay(flow);
    const result = (await resultOf(outcome, fairPace(flow))) as Awaited<Result>;
    await giveWay(flow);
    return result;
  };
}
