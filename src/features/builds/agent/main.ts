// The program in a build's pod.
import { writeFileSync } from "node:fs";
import { build } from "./build.ts";
import { JOB_VARIABLE, PodPath, unpackJob } from "./handover.ts";
import { BuildLog } from "./log.ts";
import { Steps } from "./steps.ts";
import { Workshop } from "./workshop.ts";

const log = new BuildLog((text) => process.stdout.write(text));
const shop = new Workshop(unpackJob(process.env[JOB_VARIABLE] ?? ""), log);
const steps = new Steps(log, (report) => writeFileSync(PodPath.report, report));

// The step that failed has logged and reported why.
await build(shop, steps).catch(() => {
  process.exitCode = 1;
});
