/** The versions from `atLeast` up to, but not including, `below`. */
export interface VersionRange {
  readonly atLeast: string;
  readonly below?: string;
}

/** The first version number that a program printed. */
export function versionIn(output: string): string | undefined {
  return output.match(/\d+\.\d+(\.\d+)?/)?.[0];
}

export function versionFits(output: string, { atLeast, below }: VersionRange): boolean {
  const version = versionIn(output);
  if (!version) return false;
  const compareTo = (bound: string) => version.localeCompare(bound, "en", { numeric: true });
  return compareTo(atLeast) >= 0 && (below === undefined || compareTo(below) < 0);
}

export function describeRange({ atLeast, below }: VersionRange): string {
  return below ? `at least ${atLeast}, and below ${below}` : `at least ${atLeast}`;
}
