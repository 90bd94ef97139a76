import { readFile } from "node:fs/promises";
import { digestOf } from "#core/images/digest";
import { fingerprint } from "#core/support/cache";
import { outputOf } from "#core/support/subprocess";
import { ASSEMBLY_FORMAT, assembleImage, type ImageFile, type ImageRecipe } from "./assemble.ts";
import type { OciImage } from "./image.ts";
import { sharedImage } from "./image-cache.ts";

/** The static programs that platform images are made of. */
export type ImagePrograms = Record<"busybox" | "catatonit", { path: string }>;

const NOBODY = "65534:65534";

/** The pause image, whose process holds a pod's namespaces. */
export async function sandboxImage({ catatonit }: ImagePrograms): Promise<OciImage> {
  return cachedImage({
    layers: [{ "/catatonit": await executable(catatonit.path) }],
    config: { Entrypoint: ["/catatonit", "-P"], User: NOBODY },
  });
}

/** An image with a shell and the common tools, for verifying a node. */
export async function probeImage(programs: ImagePrograms): Promise<OciImage> {
  return cachedImage({
    layers: [await busyboxLayer(programs)],
    config: { Entrypoint: ["/bin/catatonit", "--"], Cmd: ["sh"], Env: ["PATH=/bin"], User: NOBODY },
  });
}

/** `/bin` with catatonit and every busybox command, and a writable `/tmp`. */
export async function busyboxLayer({ busybox, catatonit }: ImagePrograms): Promise<Record<string, ImageFile>> {
  const commands = (await outputOf(busybox.path, ["--list"])).trim().split("\n");
  return {
    ...Object.fromEntries(commands.map((name) => [`/bin/${name}`, { linkTo: "busybox" }])),
    "/bin/busybox": await executable(busybox.path),
    "/bin/catatonit": await executable(catatonit.path),
    "/tmp": { scratch: true },
  };
}

export async function executable(path: string): Promise<ImageFile> {
  return { content: await readFile(path), executable: true };
}

/** A recipe's image from the shared cache. It is assembled only if no equal recipe was before. */
export function cachedImage(recipe: ImageRecipe): Promise<OciImage> {
  const summarize = (file: ImageFile) => ("content" in file ? { ...file, content: digestOf(file.content) } : file);
  const layers = recipe.layers.map((files) => Object.entries(files).map(([path, file]) => [path, summarize(file)]));
  return sharedImage(fingerprint([ASSEMBLY_FORMAT, layers, recipe.config]), () => assembleImage(recipe));
}
