import { groupBy } from "#core/support/collections";
import { isJsonObject, type JsonObject, stringifyJson } from "#core/support/json";
import { badRequest } from "./errors.ts";
import { type Definitions, fieldSchema, type JsonSchema, resolveSchema } from "./json-schema.ts";

const ORDER = "$setElementOrder/";
const DELETE_FROM = "$deleteFromPrimitiveList/";
const DELETED = Symbol("deleted");

/** Applies Kubernetes' strategic merge patch. The schema says which lists are merged, and by which key. */
export function strategicMerge(
  target: unknown,
  patch: JsonObject,
  schema: JsonSchema,
  definitions: Definitions,
): JsonObject {
  function mergeObject(current: unknown, changes: JsonObject, at: JsonSchema | undefined): JsonObject {
    const { $patch: directive, $retainKeys: retained, ...fields } = changes;
    if (directive !== undefined && !["merge", "replace", "delete"].includes(String(directive))) {
      throw badRequest(`unknown patch directive ${stringifyJson(directive)}`);
    }
    if (directive === "delete") return {};
    const before = isJsonObject(current) && directive !== "replace" ? current : {};
    const merged = new Map(
      Object.entries(before).filter(([key]) => !Array.isArray(retained) || retained.includes(key)),
    );
    const own = resolveSchema(at, definitions);

    for (const [key, change] of Object.entries(fields)) {
      if (key.startsWith(ORDER) || key.startsWith(DELETE_FROM)) continue;
      const field = fieldSchema(own, key);
      if (change === null) merged.delete(key);
      else if (Array.isArray(change)) merged.set(key, mergeList(merged.get(key), change, field));
      else merged.set(key, isJsonObject(change) ? mergeObject(merged.get(key), change, field) : change);
    }
    for (const [name, argument] of Object.entries(fields)) {
      if (!name.startsWith(ORDER) && !name.startsWith(DELETE_FROM)) continue;
      if (!Array.isArray(argument)) throw badRequest(`${name} must be a list`);
      const key = name.slice(name.indexOf("/") + 1);
      const list = merged.get(key);
      if (!Array.isArray(list)) continue;
      const identify = identity(fieldSchema(own, key));
      merged.set(
        key,
        name.startsWith(ORDER) ? arrange(list, argument, before[key], identify) : without(list, argument),
      );
    }
    return Object.fromEntries(merged);
  }

  function mergeList(current: unknown, changes: unknown[], at: JsonSchema | undefined): unknown[] {
    const isReplace = (item: unknown) =>
      isJsonObject(item) && item.$patch === "replace" && Object.keys(item).length === 1;
    const items = changes.filter((item) => !isReplace(item));
    if (items.length < changes.length || !at?.["x-kubernetes-patch-strategy"]?.includes("merge")) return items;

    const before = Array.isArray(current) ? current : [];
    const identify = identity(at);
    const merged = [...before];
    // A stored list may have a key twice. A patch changes the first such item, and deletes all.
    const positions = groupBy(before.keys(), (index) => identify(before[index]));
    for (const item of items) {
      const id = identify(item);
      if (id === undefined) throw badRequest(`an item of a list lacks its key "${at["x-kubernetes-patch-merge-key"]}"`);
      if (isJsonObject(item) && item.$patch === "delete") {
        for (const index of positions.get(id) ?? []) merged[index] = DELETED;
        positions.delete(id);
        continue;
      }
      const index = positions.get(id)?.[0] ?? merged.length;
      if (index === merged.length) positions.set(id, [index]);
      merged[index] = isJsonObject(item) ? mergeObject(merged[index], item, at.items) : item;
    }
    return arrange(without(merged, [DELETED]), items, before, identify);
  }

  return mergeObject(target, patch, schema);
}

function without(list: unknown[], values: unknown[]): unknown[] {
  const unwanted = new Set(values);
  return list.filter((item) => !unwanted.has(item));
}

function identity(list: JsonSchema | undefined): (item: unknown) => unknown {
  const key = list?.["x-kubernetes-patch-merge-key"];
  return (item) => (key && isJsonObject(item) ? item[key] : item);
}

/**
 * Puts the items that `order` names in that order. Each of the others stays ahead of the named items that it
 * preceded in the `original` list.
 */
export function arrange(
  items: unknown[],
  order: unknown[],
  original: unknown,
  identify: (item: unknown) => unknown,
): unknown[] {
  const positions = (list: unknown[]) => new Map(list.map((item, index) => [identify(item), index]));
  const [wanted, was] = [positions(order), positions(Array.isArray(original) ? original : [])];
  const rank = (ranks: Map<unknown, number>, item: unknown) => ranks.get(identify(item)) ?? -1;
  const named = items.filter((item) => rank(wanted, item) >= 0).sort((a, b) => rank(wanted, a) - rank(wanted, b));
  const others = items.filter((item) => rank(wanted, item) < 0).sort((a, b) => rank(was, a) - rank(was, b));

  const arranged: unknown[] = [];
  let next = 0;
  for (const item of named) {
    while (next < others.length && rank(was, others[next]) < rank(was, item)) arranged.push(others[next++]);
    arranged.push(item);
  }
  return [...arranged, ...others.slice(next)];
}
