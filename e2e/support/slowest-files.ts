import type { Reporter, TestModule } from "vitest/node";

const SHOWN = 10;

/** Lists the files that took longest, with their imports and hooks, after a run of many files. */
export default class SlowestFiles implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    if (modules.length <= SHOWN) return;
    const files = modules.map((module) => {
      const { collectDuration, duration } = module.diagnostic();
      return { path: module.relativeModuleId, seconds: (collectDuration + duration) / 1000 };
    });
    console.log("The slowest files:");
    for (const { path, seconds } of files.sort((a, b) => b.seconds - a.seconds).slice(0, SHOWN)) {
      console.log(`${seconds.toFixed(0).padStart(5)} s  ${path}`);
    }
    console.log();
  }
}
