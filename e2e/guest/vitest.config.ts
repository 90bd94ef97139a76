import { defineConfig } from "vitest/config";
import { sourceAliases } from "../../scripts/source-aliases.js";

// These tests export folders, reload systemd and clean nothing up.
if (!process.env.BERTH_GUEST) throw new Error("these tests run only in the guest of scripts/in-guest.ts");

export default defineConfig({
  resolve: { alias: sourceAliases },
  test: {
    include: ["e2e/guest/*.guest.ts"],
    // The guest's terminal may lead to a file, which a summary that redraws itself would flood.
    reporters: [["verbose", { summary: false }]],
    fileParallelism: false,
    // Errors are shown at the end, which would be half an hour away.
    bail: 1,
    testTimeout: 240_000,
    hookTimeout: 600_000,
  },
});
