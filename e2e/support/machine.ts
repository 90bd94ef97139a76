/** For `describe.skipIf`. In CI nothing is skipped, so a machine that cannot run a cluster fails there. */
export const NO_CLUSTER = !process.env.CI && (process.platform !== "linux" || process.getuid?.() !== 0);

/** Each file that uses one has it to itself. */
export const SHARED_CLUSTERS = 2;
