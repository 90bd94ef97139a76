import { basename } from "node:path";
import type { Reporter } from "vitest/node";
import { NO_CLUSTER } from "./machine.ts";

const NEED_CONDA =
  "Tests with PostgreSQL 17, Buildah 1.43, SeaweedFS, crane, oras or cosign need those on PATH, or micromamba.";

/** Vitest counts the tests that it skipped. This says where they are, and why. */
export const skipReport: Reporter = {
  async onTestRunEnd(modules) {
    const files = modules.flatMap(({ children, moduleId }) => {
      const skipped = [...children.allTests("skipped")].length;
      return skipped > 0 ? [`${basename(moduleId, ".test.ts")} (${skipped})`] : [];
    });
    const isFilteredByName = modules.some(({ project }) => project.config.testNamePattern);
    if (isFilteredByName || files.length === 0) return;
    const root = process.platform === "linux" ? "root; `sudo npm test` runs them" : "Linux and root";
    if (NO_CLUSTER) console.log(`Tests that start a cluster or the like need ${root}.`);
    // The configuration loads this file before the aliases are known.
    const { conda } = await modules[0].project.import("../../src/operations/cluster/programs/conda.ts");
    if (await conda.whyUnavailable()) console.log(NEED_CONDA);
    console.log("The skipped tests are in:");
    console.log(`${files.join(", ")}\n`);
  },
};
