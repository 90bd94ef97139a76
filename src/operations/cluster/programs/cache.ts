import { randomBytes } from "node:crypto";
import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { cachePath } from "#core/support/cache";
import { groupBy } from "#core/support/collections";
import { HOUR, MINUTE } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import { readJsonIfPresent, writeJson } from "#core/support/files";
import { tryLock } from "#core/support/lock";
import { outputOf } from "#core/support/subprocess";
import { describeRange, versionFits, versionIn } from "#core/support/version-range";
import { waitFor } from "#core/support/wait";
import { launchable } from "./debian.ts";
import { executablesNamed, versionOutput } from "./installed.ts";
import { type Program, type ProgramFetcher, type ProgramSpec, packagesOf } from "./spec.ts";

// Each fetch fills a folder of its own, which never moves, because conda writes the path into programs.
// A folder counts once the channel's index names it, so an interrupted fetch leaves nothing that is used.

/** For each package, the name of the folder that has it. */
type Index = Record<string, string>;

const INDEX = "index.json";
const LOCK = "lock";
const PROGRAM_FOLDERS = ["bin", "sbin", "usr/bin", "usr/sbin", "lib/cni", "usr/lib/cni"];
const MACHINE_CACHE = "/var/cache/berth/programs";

export async function findCachedProgram(spec: ProgramSpec): Promise<Program | undefined> {
  const folderName = (await readIndex(cacheFolderOf(spec)))[spec.package];
  return folderName ? findIn(join(cacheFolderOf(spec), folderName), spec) : undefined;
}

/** Fetches those of the programs that the cache lacks. Another process that wants them waits, and finds them there. */
export async function fetchIntoCache(fetcher: ProgramFetcher, specs: ProgramSpec[]): Promise<void> {
  for (const [home, some] of groupBy(specs, cacheFolderOf)) {
    // Each release is fetched by itself, so that a failed download does not discard the earlier ones.
    const batches = groupBy(some, (spec) => spec.channel === "release" && spec.package);
    for (const batch of batches.values()) await fetchInto(home, fetcher, batch);
  }
}

async function fetchInto(home: string, fetcher: ProgramFetcher, specs: ProgramSpec[]): Promise<void> {
  const lock = await waitFor("another download to end", () => tryLock(join(home, LOCK)), { timeoutMs: HOUR });
  try {
    const cached = await Promise.all(specs.map(findCachedProgram));
    const missing = specs.filter((_, position) => !cached[position]);
    if (missing.length === 0) return;
    const index = await readIndex(home);
    const unused = (await readdir(home)).filter((name) => ![INDEX, LOCK, ...Object.values(index)].includes(name));
    for (const name of unused) await rm(join(home, name), { recursive: true, force: true });
    const folderName = randomBytes(4).toString("hex");
    await fetcher.fetch(missing, join(home, folderName));
    for (const spec of missing) await checkFetched(join(home, folderName), spec);
    for (const name of packagesOf(missing)) index[name] = folderName;
    await writeJson(join(home, INDEX), index);
  } finally {
    lock.release();
  }
}

/** Runs a fetched program, since a distribution's version may not fit, and a download may need a newer C library. */
async function checkFetched(root: string, spec: ProgramSpec): Promise<void> {
  const { name, version } = spec;
  const program = await findIn(root, spec);
  if (!program) throw new Failure(`${spec.package} has no ${name}`);
  if (!version) return;
  const printed = await outputOf(program.path, [...version.args], { timeoutMs: MINUTE });
  // ssh prints its version on the standard error.
  const output = printed || (await versionOutput(program.path, version.args));
  if (!versionFits(output, version))
    throw new Failure(
      `its ${name} is version ${versionIn(output) ?? "unknown"}; Berth needs ${describeRange(version)}`,
    );
}

async function findIn(root: string, spec: ProgramSpec): Promise<Program | undefined> {
  const folders = (spec.unpackedIn ? [spec.unpackedIn] : PROGRAM_FOLDERS).map((folder) => join(root, folder));
  const [path] = await executablesNamed(spec.name, folders);
  if (!path) return undefined;
  return spec.channel === "debian" && !spec.isStatic ? launchable(root, path, spec) : { path, needs: [root] };
}

function cacheFolderOf({ channel, dropsRoot }: ProgramSpec): string {
  return dropsRoot && process.getuid?.() === 0 ? join(MACHINE_CACHE, channel) : cachePath("programs", channel);
}

async function readIndex(home: string): Promise<Index> {
  return (await readJsonIfPresent<Index>(join(home, INDEX))) ?? {};
}
