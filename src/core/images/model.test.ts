import { test } from "vitest";
import { playEpisode } from "./testing/episode.ts";

// scripts/soak.ts plays the same episodes for much longer.
test.for([1, 2, 3, 4, 5, 6, 7, 8])(
  "all that is held pulls whole, and all else is freed: seed %i",
  { timeout: 180_000 },
  (seed) => playEpisode(seed, 300),
);
