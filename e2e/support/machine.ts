/** For `describe.skipIf`. In CI nothing is skipped, so a machine that cannot run a cluster fails there. */
export const NO_CLUSTER = !process.env.CI && (process.platform !== "linux" || process.getuid?.() !== 0);

/** As many files run at once. They spend half their time waiting for their cluster. */
export const SHARED_CLUSTERS = 2;
