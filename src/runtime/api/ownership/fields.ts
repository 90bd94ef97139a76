import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "#core/support/json";
import type { FieldPart, Shape } from "./shape.ts";

/** The steps from an object's root to one of its fields, each after a separator. */
export type FieldPath = string;

const SEPARATOR = "\0";
/** In FieldsV1: the field itself, beside those inside it. */
const ITSELF = ".";

export function childPath(parent: FieldPath, step: string): FieldPath {
  return parent + SEPARATOR + step;
}

/** Every field that can be owned, with its value. An item of a list is a field too, whose value is its presence. */
export function fieldsOf(value: unknown, shape: Shape): Map<FieldPath, unknown> {
  const found = new Map<FieldPath, unknown>();
  function add(parts: FieldPart[], parent: FieldPath): void {
    for (const part of parts) {
      const path = childPath(parent, part.step);
      const inside = part.shape.partsOf(part.value);
      if (!inside) found.set(path, part.value);
      else if (part.step.startsWith("k:") || inside.length === 0) found.set(path, true);
      if (inside) add(inside, path);
    }
  }
  add(shape.partsOf(value) ?? [], "");
  return found;
}

/** These paths, and all that lead to them. */
export function withAncestors(paths: Iterable<FieldPath>): Set<FieldPath> {
  const all = new Set(paths);
  for (const path of all) if (path) all.add(path.slice(0, path.lastIndexOf(SEPARATOR)));
  return all;
}

export function toFieldsV1(paths: Iterable<FieldPath>): JsonObject {
  const root: JsonObject = {};
  const leaves = new Set<JsonObject>();
  // Sorted, a field comes just before those inside it.
  for (const path of [...paths].sort()) {
    let node = root;
    for (const step of path.split(SEPARATOR).slice(1)) {
      if (leaves.delete(node)) node[ITSELF] = {};
      node[step] ??= {};
      node = node[step] as JsonObject;
    }
    leaves.add(node);
  }
  return root;
}

export function fromFieldsV1(root: unknown): FieldPath[] {
  const paths: FieldPath[] = [];
  function add(node: unknown, path: FieldPath): void {
    const entries = isJsonObject(node) ? Object.entries(node) : [];
    if (entries.length === 0 && path) paths.push(path);
    for (const [step, child] of entries) {
      if (step === ITSELF) paths.push(path);
      else if (/^[fkv]:/.test(step)) add(child, childPath(path, step));
    }
  }
  add(root, "");
  return paths;
}

/** As Kubernetes writes a path in a conflict: `.spec.containers[name="web"].image`. */
export function describePath(path: FieldPath): string {
  const describe = (step: string) => {
    const text = step.slice(2);
    if (step.startsWith("f:")) return `.${text}`;
    if (step.startsWith("v:")) return `[=${text}]`;
    return `[${Object.entries(parseJson<JsonObject>(text)).map(([key, value]) => `${key}=${stringifyJson(value)}`)}]`;
  };
  return path.split(SEPARATOR).slice(1).map(describe).join("");
}
