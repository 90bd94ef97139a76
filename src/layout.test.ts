import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const TIERS = ["cli", "operations", "server", "features", "services", "runtime", "core"];
const UNDIVIDED = ["cli", "server"];

const root = dirname(fileURLToPath(import.meta.url));
const tierOf = (file) => file.split(sep)[0];
/** A subject's folder, such as `features/routes`. */
const folderOf = (file) => file.split(sep, UNDIVIDED.includes(tierOf(file)) ? 1 : 2).join("/");

const files = readdirSync(root, { recursive: true, encoding: "utf8" }).filter(
  (file) => file.endsWith(".ts") && !file.endsWith(".test.ts") && !file.split(sep).includes("testing"),
);
const imports = files.flatMap((from) =>
  [...readFileSync(join(root, from), "utf8").matchAll(/(?:\bfrom |\bimport\(?\s*)"([^"]+)"/g)].map(([, specifier]) => {
    const relative = specifier.startsWith(".") ? join(dirname(from), specifier) : undefined;
    return { from, specifier, to: specifier.startsWith("#") ? join(`${specifier.slice(1)}.ts`) : relative };
  }),
);
const internal = imports.filter(({ to }) => to);
const described = (some) => some.map(({ from, specifier }) => `${from} imports ${specifier}`);

/** One path for each import that closes a cycle. */
function cyclesIn(edges) {
  const cycles = [];
  const done = new Set();
  function visit(node, path) {
    if (path.includes(node)) cycles.push([...path.slice(path.indexOf(node)), node].join(" > "));
    if (path.includes(node) || done.has(node)) return;
    for (const [, to] of edges.filter(([from, to]) => from === node && to !== node)) visit(to, [...path, node]);
    done.add(node);
  }
  for (const [from] of edges) visit(from, []);
  return [...new Set(cycles)];
}

test("the tiers and their folders are those of the architecture page", () => {
  const page = readFileSync(join(root, "../docs/architecture.md"), "utf8");
  const documented = [...page.matchAll(new RegExp(`^\\| \`((?:${TIERS.join("|")})(?:/[\\w-]+)?)\``, "gm"))];
  expect(documented.map(([, folder]) => folder).sort()).toEqual([...new Set(files.map(folderOf))].sort());
});

test("a tier imports only from those below it", () => {
  expect(internal.length).toBeGreaterThan(1000);
  const rank = (file) => TIERS.indexOf(tierOf(file));
  expect(described(internal.filter(({ from, to }) => rank(to) < rank(from)))).toEqual([]);
});

test("an import has an alias exactly if it leaves its folder", () => {
  const wrong = internal.filter(
    ({ from, to, specifier }) => (folderOf(from) === folderOf(to)) === specifier.startsWith("#"),
  );
  expect(described(wrong)).toEqual([]);
});

test("neither folders nor files import each other in a cycle, not even for types", () => {
  expect(
    cyclesIn([
      ["a", "b"],
      ["b", "a"],
    ]),
  ).toEqual(["a > b > a"]);
  expect(cyclesIn(internal.map(({ from, to }) => [folderOf(from), folderOf(to)]))).toEqual([]);
  expect(cyclesIn(internal.map(({ from, to }) => [from, to]))).toEqual([]);
});

test("the code that writes images knows no HTTP", () => {
  const http = imports.filter(
    ({ from, specifier }) => folderOf(from) === "core/images" && /^(node:https?|undici)$|\/http$/.test(specifier),
  );
  expect(described(http)).toEqual([]);
});
