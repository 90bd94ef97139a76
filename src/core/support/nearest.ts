import { distance } from "fastest-levenshtein";

/** The candidates most like `wanted`, nearest first. */
export function nearest(wanted: string, candidates: Iterable<string>, limit = 3): string[] {
  return [...candidates]
    .map((candidate) => ({ candidate, edits: distance(wanted.toLowerCase(), candidate.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits || a.candidate.localeCompare(b.candidate))
    .slice(0, limit)
    .map(({ candidate }) => candidate);
}

/** A sentence to append to an error message, or nothing when there is no candidate. */
export function didYouMean(wanted: string, candidates: Iterable<string>): string {
  const [best] = nearest(wanted, candidates, 1);
  return best === undefined ? "" : ` Did you mean "${best}"?`;
}
