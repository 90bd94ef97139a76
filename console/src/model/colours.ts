const COLOURS = [0, 1, 2, 3, 4, 5, 6, 7];
/** How many colours are preferred. The others are harder to tell apart, or resemble those of a status. */
const BEST = 5;

/**
 * A colour for each digest, all different while there are enough. Each takes the one that it suggests itself, if no
 * older one has it, so that a new image does not repaint the page. `digests` are newest first.
 */
export function coloursOf(digests: string[]): Map<string, number> {
  const colours = new Map<string, number>();
  for (const digest of digests.toReversed()) {
    const own = Number.parseInt(digest.slice(-2), 16) % BEST;
    const taken = new Set(colours.values());
    const choices = COLOURS.map((step) => (step < BEST ? (own + step) % BEST : step));
    colours.set(digest, choices.find((colour) => !taken.has(colour)) ?? own);
  }
  return colours;
}
