import { startsWithHost } from "#core/images/reference";
import { groupBy } from "#core/support/collections";
import { forEachConcurrently } from "#core/support/concurrency";
import type { Checker } from "./checker.ts";
import type { CheckedImage } from "./findings.ts";
import type { RequiredImage } from "./needs.ts";
import type { CheckProgress } from "./schemas.ts";

/** What one cluster needs, and the means to check it. */
export interface ClusterCheck {
  needs: RequiredImage[];
  checker: Checker;
}

export interface RunOptions {
  signal: AbortSignal;
  onProgress?: (progress: CheckProgress) => void;
}

const REGISTRIES_AT_ONCE = 8;
const IMAGES_AT_ONCE = 8;

/** Checks every need. Each registry has its own queue, so that a slow one holds up no other. */
export async function checkAll(clusters: ClusterCheck[], { signal, onProgress }: RunOptions): Promise<CheckedImage[]> {
  const tasks = clusters.flatMap(({ needs, checker }) =>
    needs.filter((need) => checker.covers(need)).map((need) => ({ need, checker })),
  );
  const waiting = new Map([...groupBy(tasks, ({ need }) => need.image)].map(([image, some]) => [image, some.length]));
  const total = waiting.size;
  const checked: CheckedImage[] = [];

  async function checkInTurn(some: typeof tasks): Promise<void> {
    for (const { need, checker } of some) {
      signal.throwIfAborted();
      checked.push({ need, fault: await checker.check(need) });
      const left = (waiting.get(need.image) ?? 0) - 1;
      if (left > 0) waiting.set(need.image, left);
      else if (waiting.delete(need.image)) onProgress?.({ done: total - waiting.size, total });
    }
  }

  onProgress?.({ done: 0, total });
  const byRegistry = groupBy(tasks, ({ need: { image } }) => startsWithHost(image) && image.split("/", 1)[0]);
  await forEachConcurrently([...byRegistry.values()], REGISTRIES_AT_ONCE, (some) => {
    // The pods of a workload wait for one answer, and must not fill the queue meanwhile.
    const alike = groupBy(some, ({ need }) => `${need.identity?.namespace} ${need.image}`);
    return forEachConcurrently([...alike.values()], IMAGES_AT_ONCE, checkInTurn);
  });
  return checked;
}
