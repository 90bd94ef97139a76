import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Failure } from "#core/support/errors";
import { folderFiles, type LayerFiles } from "./programs.ts";

const HOME = "/opt/berth";
const ENTRY = "features/builds/agent/main.js";
const PACKAGE = { type: "module", imports: { "#*": "./*.js" } };
const COMPILED = fileURLToPath(new URL("../../../../dist/", import.meta.url));

export const AGENT = join(HOME, ENTRY);

/** The program that runs in a build's pod: its compiled modules, and the packages that they import. */
export async function agentFiles(): Promise<LayerFiles> {
  const files: LayerFiles = { [join(HOME, "package.json")]: { content: JSON.stringify(PACKAGE) } };
  const modules = new Set([ENTRY]);
  const packages = new Map<string, string>();
  const need = (name: string, from: string) => packages.has(name) || packages.set(name, packageFolder(name, from));
  for (const module of modules) {
    const content = await readFile(join(COMPILED, module), "utf8");
    files[join(HOME, module)] = { content };
    for (const [, target = ""] of content.matchAll(/(?:^import .*from |\bimport\()"([^"]+)"/gm)) {
      if (target.startsWith(".")) modules.add(join(dirname(module), target));
      else if (target.startsWith("#")) modules.add(`${target.slice(1)}.js`);
      else if (!target.startsWith("node:")) need(target.split("/", target.startsWith("@") ? 2 : 1).join("/"), COMPILED);
    }
  }
  for (const [name, folder] of packages) {
    const isCode = (path: string) => /\.(c?js|json)$|^licen[cs]e/i.test(path) && !path.startsWith("node_modules/");
    Object.assign(files, await folderFiles(folder, join(HOME, "node_modules", name), isCode));
    const { dependencies = {} } = JSON.parse(await readFile(join(folder, "package.json"), "utf8"));
    for (const dependency of Object.keys(dependencies)) need(dependency, folder);
  }
  return files;
}

function packageFolder(name: string, from: string): string {
  const places = createRequire(join(from, "index.js")).resolve.paths(`${name}/`) ?? [];
  const folder = places.map((place) => join(place, name)).find((path) => existsSync(path));
  if (!folder) throw new Failure(`the package ${name} is not installed`);
  return folder;
}
