// Kills the server at random moments during concurrent pushes, and checks after each restart that nothing is lost.
//
//   npx tsx scripts/crash-soak.ts [--kills 200]
//
// After a failure the data directory stays, to be looked at.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { integerBetween } from "#cli/command";
import { ProgressBar } from "#core/support/progress-bar";
import { DataDirectory } from "#runtime/config/data-directory";
import { crashRepeatedly } from "../e2e/support/crashes.ts";

const { values } = parseArgs({ options: { kills: { type: "string", default: "200" } } });
const kills = integerBetween(1, 100_000)(values.kills);
const data = new DataDirectory(await mkdtemp(join(tmpdir(), "berth-soak-")));
console.error(`The data directory is ${data.root}`);

const bar = new ProgressBar();
const { acknowledged, interrupted, leftovers } = await crashRepeatedly(data, kills, (done) =>
  bar.show(done / kills, `${done} kills`),
);
bar.end();
await rm(data.root, { recursive: true });
console.log(
  `${kills} kills: ${acknowledged} acknowledged images pulled whole, ${interrupted} interrupted pushes showed nothing partial, and ${leftovers} cut uploads were collected.`,
);
