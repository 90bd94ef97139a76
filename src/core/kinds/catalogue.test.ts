import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import * as kubernetes from "./kubernetes.ts";
import { qualifiedName } from "./objects.ts";
import * as served from "./served.ts";

const here = dirname(fileURLToPath(import.meta.url));
const src = join(here, "../..");
const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => /(?<!\.test)\.tsx?$/.test(file) && !/\btesting\b/.test(file))
    .map((file) => join(folder, file));

test("the folder and all that it imports can run in a browser", () => {
  const files = new Set(sourcesIn(here));
  const unsafe = [];
  for (const file of files) {
    const text = readFileSync(file, "utf8");
    unsafe.push(...(text.match(/\b(?:Buffer|process)\.\w+/g) ?? []).map((use) => `${file} uses ${use}`));
    for (const [, specifier] of text.matchAll(/(?:\bfrom |\bimport\(?\s*)"([^"]+)"/g)) {
      if (specifier.startsWith(".")) files.add(join(dirname(file), specifier));
      else if (specifier.startsWith("#")) files.add(join(src, `${specifier.slice(1)}.ts`));
      else if (!specifier.startsWith("kubernetes-types/")) unsafe.push(`${file} imports ${specifier}`);
    }
  }
  expect(files).toContain(join(src, "core/support/errors.ts"));
  expect(unsafe).toEqual([]);
});

test("no kind is declared twice, in the server or the console", () => {
  const DECLARATION =
    /\b(?:resourceType|namespacedKind|clusterKind)(?:<[\w.]+>)?\(\s*[^,()]+,\s*"(\w+)"(?:,\s*"(\w+)",|\))/g;
  const texts = [src, join(src, "../console/src")].flatMap(sourcesIn).map((file) => readFileSync(file, "utf8"));
  const declared = texts.flatMap((text) =>
    [...text.matchAll(DECLARATION)].map(([, kind, plural = `${kind.toLowerCase()}s`]) => `${plural} ${kind}`),
  );
  expect(declared).toEqual(expect.arrayContaining(["pods Pod", "builds Build", "pods PodMetrics", "users User"]));
  // The group authorization.openshift.io has its own kinds of these names.
  expect(declared.filter((one, index) => declared.indexOf(one) !== index).sort()).toEqual([
    "clusterrolebindings ClusterRoleBinding",
    "clusterroles ClusterRole",
    "rolebindings RoleBinding",
    "roles Role",
    "subjectaccessreviews SubjectAccessReview",
  ]);
});

test("each entry has a resource of its own", () => {
  const names = [...Object.values(kubernetes), ...Object.values(served)].map(qualifiedName);
  expect(names).toEqual([...new Set(names)]);
  expect(names).toEqual(expect.arrayContaining(["pods", "pods.metrics.k8s.io", "imageholds.berth.dev"]));
});
