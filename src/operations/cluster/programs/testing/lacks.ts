import { isObtainable } from "../ensure.ts";
import type { ProgramSpec } from "../spec.ts";

/** For `skipIf`: whether this machine has no way to get one of the programs. In CI nothing is skipped. */
export async function lacks(...specs: ProgramSpec[]): Promise<boolean> {
  return !process.env.CI && (await Promise.all(specs.map(isObtainable))).includes(false);
}
