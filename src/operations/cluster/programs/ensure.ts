import { groupBy } from "#core/support/collections";
import { Failure, messageOf } from "#core/support/errors";
import type { Progress } from "#core/support/progress";
import { versionFits } from "#core/support/version-range";
import { ClusterUnavailable } from "../machine.ts";
import { fetchIntoCache, findCachedProgram } from "./cache.ts";
import type { CLUSTER_PROGRAMS } from "./catalogue.ts";
import { conda } from "./conda.ts";
import { debian } from "./debian.ts";
import { findInstalled, versionOutput } from "./installed.ts";
import { releases } from "./releases.ts";
import type { Program, ProgramChannel, ProgramFetcher, ProgramSpec } from "./spec.ts";

export type ClusterPrograms = Record<keyof typeof CLUSTER_PROGRAMS, Program>;

type Fetchers = Record<ProgramChannel, ProgramFetcher>;

const FETCHERS: Fetchers = { conda, debian, release: releases };

/** The machine's own copy if it fits, else the cache's. It fetches nothing. */
export function findProgram(spec: ProgramSpec): Promise<Program | undefined> {
  return find(spec, FETCHERS);
}

/** Finds each program, fetching what is missing. All that cannot be had is named in one `ClusterUnavailable`. */
export async function ensurePrograms<Key extends string>(
  specs: Record<Key, ProgramSpec>,
  progress: Progress,
  fetchers = FETCHERS,
): Promise<Record<Key, Program>> {
  const wanted = Object.entries<ProgramSpec>(specs);
  const findAll = () =>
    Promise.all(wanted.map(async ([key, spec]) => ({ key, spec, program: await find(spec, fetchers) })));

  let found = await findAll();
  const missing = found.filter(({ program }) => !program).map(({ spec }) => spec);
  if (missing.length > 0) {
    const lacksConda = await fetchers.conda.whyUnavailable();
    const toFetch = lacksConda ? missing.map((spec) => ({ ...spec, ...spec.withoutConda })) : missing;
    await fetchAll(toFetch, progress, fetchers);
    found = await findAll();
  }
  return Object.fromEntries(found.map(({ key, program }) => [key, program])) as Record<Key, Program>;
}

/** Whether the program is the older version that a machine without conda falls back to. */
export async function isFallbackVersion({ path }: Program, { version }: ProgramSpec): Promise<boolean> {
  return version !== undefined && !versionFits(await versionOutput(path, version.args), version);
}

async function find(spec: ProgramSpec, fetchers: Fetchers): Promise<Program | undefined> {
  const program = (await findInstalled(spec)) ?? (await findCachedProgram(spec));
  if (program || !spec.withoutConda) return program;
  const fallback = { ...spec, ...spec.withoutConda };
  if (!spec.withoutConda.version) return findCachedProgram(fallback);
  // The older version is used only while conda is not there to fetch the right one.
  if (!(await fetchers.conda.whyUnavailable())) return undefined;
  return (await findInstalled(fallback)) ?? findCachedProgram(fallback);
}

async function fetchAll(specs: ProgramSpec[], progress: Progress, fetchers: Fetchers): Promise<void> {
  const jobs = [...groupBy(specs, ({ channel }) => fetchers[channel])];
  const forEach = async (work: (fetcher: ProgramFetcher, some: ProgramSpec[]) => Promise<void>) => {
    const tries = jobs.map(([fetcher, some]) => work(fetcher, some).catch((error) => problem(fetcher, some, error)));
    const problems = (await Promise.all(tries)).filter(Boolean);
    if (problems.length > 0) throw new ClusterUnavailable(problems.join("\n"));
  };
  // Nothing is downloaded unless every fetcher that is needed can work.
  await forEach(async (fetcher) => {
    const reason = await fetcher.whyUnavailable();
    if (reason) throw new Failure(reason);
  });
  await forEach((fetcher, some) => {
    progress(`Fetching from ${fetcher.source}, once: ${namesOf(some)}`);
    return fetchIntoCache(fetcher, some);
  });
}

function problem(fetcher: ProgramFetcher, specs: ProgramSpec[], error: unknown): string {
  return `cannot get ${namesOf(specs)} from ${fetcher.source}: ${messageOf(error)}\n  ${fetcher.advice(specs)}`;
}

function namesOf(specs: ProgramSpec[]): string {
  return [...new Set(specs.map(({ name }) => name))].join(", ");
}
