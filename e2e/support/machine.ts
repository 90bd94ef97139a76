/** For `describe.skipIf`. In CI nothing is skipped, so a machine that cannot run a cluster fails there. */
export const NO_CLUSTER = !process.env.CI && (process.platform !== "linux" || process.getuid?.() !== 0);

/** As many files run at once, and each has its cluster to itself. More would starve the clusters on two cores. */
export const SHARED_CLUSTERS = 2;
