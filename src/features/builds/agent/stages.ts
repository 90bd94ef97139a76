// Which images a Dockerfile reads. Buildah is given those by their IDs and may pull nothing by itself, so a name that
// is missed here fails the build, and never reaches a registry that the rule for short names would not ask.

import { Failure } from "#core/support/errors";
import { type Instruction, parseDockerfile } from "./dockerfile.ts";
import { expand, type Scope } from "./expand.ts";

/** What a Dockerfile's stage inherits from an image that has been pulled. */
export interface BaseImage {
  id: string;
  /** As `NAME=value`. */
  env: string[];
  /** Its ONBUILD instructions. */
  triggers: string[];
}

/** How `pinImages` resolves a Dockerfile's image names, and pulls them. */
export interface ImageSources {
  buildArgs?: Record<string, string>;
  /** The images that the build's spec gives for names in the Dockerfile. */
  replacements?: ReadonlyMap<string, string>;
  pull(name: string, platform?: string): Promise<BaseImage>;
}

/** A Dockerfile whose images have all been pulled, and are named by their IDs. */
export interface PinnedDockerfile {
  /** The instructions, with an image's ID in each FROM that the build needs. */
  instructions: Instruction[];
  /** For `buildah build`: the image for each name in a `--from` or a mount. */
  flags: string[];
  /** Each ADD that the build runs, with its variables replaced. */
  additions: string[];
}

interface DockerfileStage {
  from: Instruction;
  name?: string;
  steps: Instruction[];
}

/** What a stage hands on to one that starts from it. */
interface Inheritance {
  args: Map<string, string>;
  env: Map<string, string>;
  triggers: Instruction[];
}

const QUOTED_WORDS = /(?:[^\s"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+/g;
const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;
const PLATFORM_ARGS = ["BUILD", "TARGET"].flatMap((side) => [
  [`${side}PLATFORM`, `linux/${ARCHITECTURE}`] as const,
  [`${side}OS`, "linux"] as const,
  [`${side}ARCH`, ARCHITECTURE] as const,
]);

/** Pulls every image that the last stage needs, by itself or through other stages. */
export async function pinImages(instructions: Instruction[], sources: ImageSources): Promise<PinnedDockerfile> {
  const { buildArgs = {}, replacements = new Map<string, string>(), pull } = sources;
  const given = new Map(Object.entries(buildArgs));
  const globals = new Map<string, string>(PLATFORM_ARGS);
  const stages: DockerfileStage[] = [];
  for (const one of instructions) {
    if (one.keyword === "FROM")
      stages.push({ from: one, name: one.words[2] && expand(one.words[2], globals), steps: [] });
    else if (stages.length > 0) stages.at(-1)?.steps.push(one);
    else if (one.keyword === "ARG") declare(one, globals, new Map(globals));
  }
  const walked = new Map<DockerfileStage, Inheritance>();
  const bases = new Map<Instruction, Instruction>();
  const contexts = new Map<string, string>();
  const additions: string[] = [];

  function declare({ words }: Instruction, args: Map<string, string>, scope: Scope): void {
    for (const [name, fallback] of assignmentsIn(words, scope)) {
      const value = given.get(name) ?? fallback ?? globals.get(name);
      if (value !== undefined) args.set(name, value);
    }
  }

  function earlierStage(name: string, before: DockerfileStage): DockerfileStage | undefined {
    if (replacements.has(name)) return undefined;
    const earlier = stages.slice(0, stages.indexOf(before));
    return earlier.findLast((stage, index) => stage.name === name || String(index) === name);
  }

  /** Refuses a name that Docker would take for a stage, and Buildah for an image, which could be anyone's. */
  function refuseStageName(name: string, among: DockerfileStage[]): void {
    const meant = among.find((stage) => stage.name?.toLowerCase() === name.toLowerCase());
    if (!meant || replacements.has(name)) return;
    throw new Failure(
      `"${name}" must be an earlier stage in the same letter case, or an image that no stage is named for`,
    );
  }

  async function enter(stage: DockerfileStage): Promise<Inheritance> {
    const { from } = stage;
    const name = expand(from.words[0] ?? "", globals);
    const parent = earlierStage(name, stage);
    if (parent) return structuredClone(await walk(parent));
    if (name === "scratch") return { args: new Map(), env: new Map(), triggers: [] };
    refuseStageName(name, stages.slice(0, stages.indexOf(stage)));

    const platform = flagValues(from, "--platform", globals).at(-1);
    const { id, env, triggers } = await pull(replacements.get(name) ?? name, platform);
    bases.set(from, withImage(from, id));
    const variables = env.map((one) => [one.split("=", 1)[0] ?? "", one.slice(one.indexOf("=") + 1)] as const);
    return { args: new Map(), env: new Map(variables), triggers: triggers.flatMap((one) => parseDockerfile(one)) };
  }

  async function read(name: string, stage: DockerfileStage): Promise<void> {
    const other = earlierStage(name, stage);
    if (other) return void (await walk(other));
    if (name === "scratch") return;
    refuseStageName(name, stages);
    contexts.set(name, (await pull(replacements.get(name) ?? name)).id);
  }

  async function walk(stage: DockerfileStage): Promise<Inheritance> {
    const known = walked.get(stage);
    if (known) return known;
    const { args, env, triggers } = await enter(stage);
    const result: Inheritance = { args, env, triggers: [] };
    for (const step of [...triggers, ...stage.steps]) {
      const scope = new Map([...env, ...args]);
      if (step.keyword === "ARG") declare(step, args, scope);
      if (step.keyword === "ENV") for (const [name, value = ""] of variablesIn(step, scope)) env.set(name, value);
      if (step.keyword === "ADD") additions.push(`ADD ${expand(step.words.join(" "), scope)}`);
      if (step.keyword === "ONBUILD") result.triggers.push(...parseDockerfile(step.words.join(" ")));
      for (const name of sourcesOf(step, scope)) await read(name, stage);
    }
    walked.set(stage, result);
    return result;
  }

  for (const last of stages.slice(-1)) await walk(last);
  return {
    instructions: instructions.map((one) => bases.get(one) ?? one),
    flags: [...contexts].map(([name, id]) => `--build-context=${name}=docker-image://${id}`),
    additions,
  };
}

export function withImage(from: Instruction, image: string): Instruction {
  const words = [image, ...from.words.slice(1)];
  return { ...from, words, text: ["FROM", ...from.flags, ...words].join(" ") };
}

/** The stages and images that an instruction copies from or mounts. */
function sourcesOf(step: Instruction, scope: Scope): string[] {
  if (step.keyword === "COPY" || step.keyword === "ADD") return flagValues(step, "--from", scope).filter(Boolean);
  const options = step.keyword === "RUN" ? flagValues(step, "--mount", scope).flatMap((one) => one.split(",")) : [];
  return options.flatMap((option) => option.match(/^from=(.+)/)?.[1] ?? []);
}

/** Buildah takes the quotes off a flag before it replaces variables, so single quotes do not protect them. */
function flagValues({ flags }: Instruction, name: string, scope: Scope): string[] {
  const expanded = flags.map((flag) => expand(flag.replace(/["']/g, ""), scope));
  return expanded.filter((flag) => flag.startsWith(`${name}=`)).map((flag) => flag.slice(name.length + 1));
}

function assignmentsIn(words: string[], scope: Scope): [string, string | undefined][] {
  return (words.join(" ").match(QUOTED_WORDS) ?? []).map((word) => {
    const [name = "", ...value] = expand(word, scope).split("=");
    return [name, value.length > 0 ? value.join("=") : undefined];
  });
}

/** `ENV NAME value` is the older form of `ENV NAME=value`. */
function variablesIn({ words }: Instruction, scope: Scope): [string, string | undefined][] {
  const [first = "", ...rest] = words;
  return first.includes("=") ? assignmentsIn(words, scope) : [[first, expand(rest.join(" "), scope)]];
}
