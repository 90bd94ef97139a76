import { mkdir, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Failure } from "../../support/errors.ts";
import { outputOf } from "../../support/subprocess.ts";
import type { Fetcher } from "./cache.ts";
import { executablesNamed } from "./installed.ts";

/** Unpacks packages, with the libraries that the machine lacks. Nothing is installed, and apt's own state stays. */
export const debian: Fetcher = {
  source: "the system's package archive",

  async fetch(packages, folder) {
    if ((await executablesNamed("apt-get")).length === 0) throw new Failure("this machine has no apt-get");
    const work = join(folder, "apt");
    const apt = await privateApt(work);
    await apt("update");
    const plan = await apt("--simulate", "--no-install-recommends", "install", ...packages);
    await apt("download", ...new Set([...packages, ...librariesIn(plan)]));
    for (const file of await readdir(work)) {
      if (file.endsWith(".deb")) await outputOf("dpkg-deb", ["--extract", join(work, file), folder]);
    }
    await rm(work, { recursive: true });
  },

  advice(packages) {
    return `Install them with the system's package manager, for example: apt-get install ${packages.join(" ")}`;
  },
};

/** The library packages that a simulated installation would add. */
export function librariesIn(plan: string): string[] {
  return [...plan.matchAll(/^Inst (lib\S+) (?!\[)/gm)].map(([, name = ""]) => name);
}

async function privateApt(work: string): Promise<(...args: string[]) => Promise<string>> {
  await mkdir(join(work, "lists", "partial"), { recursive: true });
  await mkdir(join(work, "cache", "archives", "partial"), { recursive: true });
  // The machine's update hooks would refresh or clean the system's own caches.
  const hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"].map((hook) => `#clear APT::Update::${hook};\n`);
  await writeFile(join(work, "apt.conf"), hooks.join(""));
  const settings = [`Dir::State::Lists=${work}/lists`, `Dir::Cache=${work}/cache`, "Acquire::Languages=none"];
  const flags = ["--quiet", "--config-file", "apt.conf", ...settings.flatMap((setting) => ["--option", setting])];
  return (...args) => outputOf("apt-get", [...flags, ...args], { cwd: work, env: { LC_ALL: "C" } });
}
