import { badRequest } from "../errors.ts";
import { arrange } from "../strategic-merge.ts";
import { childPath, describePath, type FieldPath, withAncestors } from "./fields.ts";
import { type FieldPart, fromParts, type Shape } from "./shape.ts";

/** The live value with the applied one laid over it. */
export function overlay(live: unknown, applied: unknown, shape: Shape, path: FieldPath = ""): unknown {
  const given = shape.partsOf(applied);
  if (!given) return applied;
  const existing = (Array.isArray(live) === Array.isArray(applied) && shape.partsOf(live)) || [];
  const merged = new Map(existing.map((part) => [part.step, part]));
  const seen = new Set<string>();
  for (const part of given) {
    const partPath = childPath(path, part.step);
    if (seen.has(part.step)) throw badRequest(`${describePath(partPath)} is given twice`);
    seen.add(part.step);
    merged.set(part.step, { ...part, value: overlay(merged.get(part.step)?.value, part.value, part.shape, partPath) });
  }
  return fromParts(
    applied,
    arrange([...merged.values()], given, existing, (part) => (part as FieldPart).step) as FieldPart[],
  );
}

/** The value without the `dropped` fields, except for those that are `needed`, or that lead to one that is. */
export function withoutFields(
  value: unknown,
  shape: Shape,
  dropped: Iterable<FieldPath>,
  needed: Iterable<FieldPath>,
): unknown {
  const [touched, kept] = [withAncestors(dropped), withAncestors(needed)];
  function prune(at: unknown, atShape: Shape, path: FieldPath, keys: string[]): unknown {
    const parts = atShape.partsOf(at)?.flatMap((part) => {
      const partPath = childPath(path, part.step);
      // An item that stays keeps the fields that identify it.
      if (!touched.has(partPath) || keys.includes(part.step.slice("f:".length))) return [part];
      // An unowned part is removed with its defaults. Metadata and open maps may hold what a controller wrote.
      const isShared = part.shape.isOpen || (path === "" && part.step === "f:metadata");
      if (!kept.has(partPath) && !isShared) return [];
      return [{ ...part, value: prune(part.value, part.shape, partPath, atShape.keys) }];
    });
    return parts ? fromParts(at, parts) : at;
  }
  return prune(value, shape, "", []);
}
