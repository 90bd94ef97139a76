import { conda } from "../conda.ts";
import { debian } from "../debian.ts";
import { findProgram } from "../ensure.ts";
import { releases } from "../releases.ts";
import type { ProgramSpec } from "../spec.ts";

/** For `skipIf`: whether this machine has no way to get one of the programs. In CI nothing is skipped. */
export async function lacks(...specs: ProgramSpec[]): Promise<boolean> {
  return !process.env.CI && (await Promise.all(specs.map(isObtainable))).includes(false);
}

async function isObtainable(spec: ProgramSpec): Promise<boolean> {
  const { channel } = ((await conda.whyUnavailable()) && spec.withoutConda) || spec;
  const fetcher = { conda, debian, release: releases }[channel];
  return !(await fetcher.whyUnavailable()) || (await findProgram(spec)) !== undefined;
}
