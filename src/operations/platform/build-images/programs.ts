import { existsSync } from "node:fs";
import { readdir, readFile, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { fingerprint } from "#core/support/cache";
import type { Progress } from "#core/support/progress";
import { script, sh } from "#core/support/shell";
import { runProgram } from "#core/support/subprocess";
import { assembleImage, type ImageFile } from "../assemble.ts";
import type { OciImage } from "../image.ts";
import { sharedImage } from "../image-cache.ts";
import { executable } from "../recipes.ts";

// Puts this machine's programs into images, each under /opt with the libraries that it loads.

export type LayerFiles = Record<string, ImageFile>;

/** A program of this machine, to be copied into an image with the libraries that it loads. */
export interface HostProgram {
  path: string;
  /** If `path` is a script: the program that it starts, and where that finds its libraries. */
  launches?: { path: string; libraryPath: string };
}

/** The C library loads these when it first looks up a name, unless it is new enough to have them built in. */
const NAME_SERVICES = ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"];

/**
 * A large layer, packed once for each state of `sources`, of the system's libraries and of the recipes in this folder,
 * so that a warm start reads none of the programs.
 */
export async function cachedLayer(
  name: string,
  sources: string[],
  collect: () => Promise<LayerFiles>,
  progress: Progress,
): Promise<OciImage> {
  const watched = [...sources, "/etc/ld.so.cache"].filter((path) => existsSync(path));
  const states = await Promise.all(watched.map((path) => stat(path)));
  const key = fingerprint([watched, states.map(({ size, mtimeMs }) => [size, mtimeMs]), await recipeSources()]);
  return sharedImage(`${name}-${key}`, async () => {
    progress(`Packing ${name} into a layer, once`);
    return assembleImage({ layers: [await collect()], config: {} });
  });
}

async function recipeSources(): Promise<string[]> {
  const folder = new URL(".", import.meta.url);
  return Promise.all((await readdir(folder)).map((name) => readFile(new URL(name, folder), "utf8")));
}

/** `/usr/bin/NAME`, which starts the program with its own libraries and these variables. */
export async function programFiles(name: string, program: HostProgram, variables: string[] = []): Promise<LayerFiles> {
  const { path } = program.launches ?? program;
  const home = `/opt/${name}`;
  const launcher = script(
    sh`export ${[`LD_LIBRARY_PATH=${home}/lib:/usr/local/lib`, ...variables]}`,
    sh`exec ${home}/bin/${name} "$@"`,
  );
  return {
    [`/usr/bin/${name}`]: { content: launcher, executable: true },
    [`${home}/bin/${name}`]: await executable(path),
    ...(await libraryFiles(path, home, program.launches?.libraryPath)),
  };
}

/**
 * Libraries keep their paths, but those found relative to the program move to `home`. Those of `libraryPath` go where
 * their packages would install them, because Buildah starts itself again without its variables.
 */
export async function libraryFiles(program: string, home: string, libraryPath?: string): Promise<LayerFiles> {
  const { stdout } = await runProgram("ldd", [program], libraryPath ? { env: { LD_LIBRARY_PATH: libraryPath } } : {});
  const linked = [...stdout.matchAll(/(\/.*) \(0x[0-9a-f]+\)$/gm)].map(([, path = ""]) => path.replace(/^.* => /, ""));
  const libc = linked.find((path) => basename(path) === "libc.so.6");
  const loadedLater = libc
    ? NAME_SERVICES.map((name) => join(dirname(libc), name)).filter((path) => existsSync(path))
    : [];
  const files: LayerFiles = {};
  for (const path of [...linked, ...loadedLater]) {
    const isUnpacked = libraryPath?.split(":").includes(dirname(path));
    const installed = isUnpacked ? path.slice(path.lastIndexOf("/lib/")) : resolve(path);
    files[path.includes("/../") ? `${home}/lib/${basename(path)}` : installed] = await executable(path);
  }
  return files;
}

/** The files below a folder whose relative paths are `wanted`, as they would be at `target`. */
export async function folderFiles(
  folder: string,
  target: string,
  wanted: (path: string) => boolean,
): Promise<LayerFiles> {
  const files: LayerFiles = {};
  for (const entry of await readdir(folder, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    if (!entry.isFile() || !wanted(relative(folder, path))) continue;
    const { mode } = await stat(path);
    files[join(target, relative(folder, path))] = { content: await readFile(path), executable: (mode & 0o100) !== 0 };
  }
  return files;
}
