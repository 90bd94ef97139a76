import { count } from "#core/support/amounts";
import { compareText } from "#core/support/collections";
import type { PruneReport } from "#features/retention/schemas";

/** An image that leaves one stream. */
export interface Removal {
  repository: string;
  digest: string;
}

/** By stream. A report lists an image as kept if it stays in any stream, although it leaves the others. */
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
