// Plays the model-based test of retention for a long time.
//
//   npx tsx scripts/model-soak.ts [--steps 1000000] [--seed N]
//
// A failure names its seed; `--seed N --steps 300` plays that episode again.
import { parseArgs } from "node:util";
import { playEpisode } from "#core/images/testing/episode";

const EPISODE_STEPS = 300;

const { values } = parseArgs({ options: { steps: { type: "string", default: "1000000" }, seed: { type: "string" } } });
const [steps, firstSeed] = [Number(values.steps), Number(values.seed ?? Date.now() % 1e9)];
if (!(steps > 0) || !Number.isInteger(firstSeed)) throw new Error("--steps and --seed take whole numbers");

const episodes = Math.ceil(steps / EPISODE_STEPS);
for (let played = 0; played < episodes; played++) {
  if (played % 100 === 0) console.error(`${played * EPISODE_STEPS} steps; now seed ${firstSeed + played}`);
  await playEpisode(firstSeed + played, EPISODE_STEPS);
}
console.log(`${episodes * EPISODE_STEPS} steps from seed ${firstSeed}, with no fault.`);
