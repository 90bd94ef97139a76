import { count } from "#core/support/amounts";
import { compareText } from "#core/support/collections";
import type { PruneReport } from "#features/retention/schemas";

/** An image that leaves one stream. */
export interface Removal {
  repository: string;
  digest: string;
}

/** The removals by stream. An image that a report lists as kept may still leave some of its streams. */
export function removalsOf({ pruned, kept }: PruneReport): Removal[] {
  const removals = [
    ...pruned.flatMap(({ digest, repositories }) => repositories.map((repository) => ({ repository, digest }))),
    ...kept.flatMap(({ digest, prunedFrom = [] }) => prunedFrom.map((repository) => ({ repository, digest }))),
  ];
  return removals.sort((a, b) => compareText(a.repository, b.repository));
}

export function countImages(removals: Removal[]): string {
  return count(new Set(removals.map(({ digest }) => digest)).size, "image");
}
