import { defineConfig } from "vitest/config";

// These tests export folders, reload systemd and clean nothing up.
if (!process.env.BERTH_GUEST) throw new Error("these tests run only in the guest of scripts/in-guest.ts");

export default defineConfig({
  test: {
    include: ["e2e/guest/*.guest.ts"],
    reporters: ["verbose"],
    fileParallelism: false,
    testTimeout: 240_000,
    hookTimeout: 600_000,
  },
});
