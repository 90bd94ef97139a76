import { join, relative } from "node:path";
import { Failure } from "#core/support/errors";
import type { DockerStrategy } from "../pod/order.ts";
import { Assignments, hasHereDocument, type Instruction, parseDockerfile } from "./dockerfile.ts";
import { refuseUnsafeFeatures } from "./flaws.ts";
import { placeInputFile } from "./inputs.ts";
import { readTextInside } from "./paths.ts";
import { buildVariables, labelling } from "./provenance.ts";
import { pinImages, withImage } from "./stages.ts";
import type { Materials } from "./strategy.ts";

/** Gives the ID of the image that the Dockerfile makes. */
export async function buildWithDockerfile(materials: Materials, strategy: DockerStrategy): Promise<string> {
  const { shop, steps, buildah, context, origin, env, buildArgs, secrets } = materials;
  const { order } = shop.job;
  const instructions = await steps.run("dockerfile", async () => {
    const text = await readDockerfile(materials, strategy);
    refuseUnsafeFeatures(text, buildah.version, "it");
    const parsed = withBase(parseDockerfile(text), strategy.from);
    if (parsed.some(hasHereDocument)) buildah.requireHereDocuments();
    for (const one of parsed) secrets.refuseUnloaded(one);
    await placeFiles(materials, parsed);
    return parsed;
  });

  const assignments = new Assignments();
  const environment = assignments.write("ENV", env.plain).flatMap((line) => parseDockerfile(line));
  const replacements = new Map(
    order.source.images?.flatMap(({ image, as = [] }) => as.map((name) => [name, image] as const)),
  );
  const pinned = await steps.run("pull", () =>
    pinImages(
      instructions.flatMap((one) => (one.keyword === "FROM" ? [one, ...environment] : one)),
      { buildArgs: buildArgs.plain, replacements, pull: (name, platform) => buildah.pullInput(name, platform) },
    ),
  );

  return steps.run("build", async () => {
    for (const addition of pinned.additions) refuseUnsafeFeatures(addition, buildah.version, "the Dockerfile");
    const lines = [
      ...pinned.instructions.map((one) => secrets.instruction(one)),
      // They differ for every build, so any sooner they would spoil the cache.
      ...assignments.write("ENV", buildVariables(order, origin)),
      ...labelling(assignments, order, origin),
    ];
    const flags = [
      ...(await buildah.cacheFlags(!strategy.noCache)),
      ...Object.entries(buildArgs.plain).map(([name, value]) => `--build-arg=${name}=${value}`),
      ...pinned.flags,
      ...secrets.flags,
      ...assignments.flags,
    ];
    return buildah.build({ dockerfile: lines.join("\n"), context, flags });
  });
}

async function readDockerfile({ shop, context }: Materials, { dockerfilePath }: DockerStrategy): Promise<string> {
  const { dockerfile: inline } = shop.job.order.source;
  if (inline) return inline.replace(/^\uFEFF/, "").replace(/\r\n/g, "\n");
  const path = join(relative(shop.source, context), dockerfilePath || "Dockerfile");
  const text = await readTextInside(shop.source, path);
  if (text === undefined) throw new Failure(`the source has no ${path}`);
  return text;
}

/** Replaces the image of the last stage. */
export function withBase(instructions: Instruction[], image: string | undefined): Instruction[] {
  const last = instructions.findLast(({ keyword }) => keyword === "FROM");
  if (!last) throw new Failure("it has no FROM instruction");
  if (!image) return instructions;
  if (/\s/.test(image)) throw new Failure(`"${image}" is not the name of an image`);
  return instructions.map((one) => (one === last ? withImage(last, image) : one));
}

/** COPY follows a link that it names itself, so such a Secret must be a real file. `COPY . .` takes only the link. */
async function placeFiles({ shop, context, files }: Materials, instructions: Instruction[]): Promise<void> {
  for (const file of files) {
    const isCopied = file.mountedAt !== undefined && copiesByName(instructions, file.path);
    if (isCopied)
      shop.log.say(
        `warning: the Dockerfile copies the secret ${file.path} into a layer. A RUN step can read ${file.mountedAt} instead.`,
      );
    await placeInputFile(context, isCopied ? { ...file, mountedAt: undefined } : file);
  }
}

export function copiesByName(instructions: Instruction[], path: string): boolean {
  const copies = instructions.filter(
    ({ keyword, flags }) => ["COPY", "ADD"].includes(keyword) && !flags.some((flag) => flag.startsWith("--from")),
  );
  return copies.some(({ words }) => words.slice(0, -1).some((source) => join("/", source) === join("/", path)));
}
