import { outputOf } from "#core/support/subprocess";
import { executablesNamed } from "./installed.ts";
import { type ProgramFetcher, packagesOf } from "./spec.ts";

const CHANNEL = ["-c", "conda-forge", "--override-channels"];

export const conda: ProgramFetcher = {
  source: "conda-forge",

  whyUnavailable: async () => ((await findClient()) ? undefined : "none of micromamba, mamba and conda is on PATH"),

  async fetch(specs, folder) {
    const client = (await findClient()) ?? "micromamba";
    await outputOf(client, ["create", "--yes", "--quiet", "--prefix", folder, ...CHANNEL, ...packagesOf(specs)]);
  },

  advice(specs) {
    const command = ["micromamba", "create", "-p", "./programs", ...CHANNEL, ...packagesOf(specs)].join(" ");
    return `Install micromamba and try again, or run this and put ./programs/bin on PATH: ${command}`;
  },
};

async function findClient(): Promise<string | undefined> {
  return (await Promise.all(["micromamba", "mamba", "conda"].map((name) => executablesNamed(name)))).flat()[0];
}
