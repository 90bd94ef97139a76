import type { JsonObject } from "#core/support/json";
import { badRequest } from "./errors.ts";

const MAX_DEPTH = 100;
/** A bigint, or a key of a very large map, costs as much as this many other values. */
const COSTLY = 8;

/** Refuses data that could not be stored and served as it came, or that has too many values to be decoded at once. */
export function checkShape(data: unknown, maxValues = Number.POSITIVE_INFINITY): void {
  const maxKeys = Math.floor(maxValues / COSTLY);
  let count = 0;
  function check(value: unknown, depth: number): void {
    count += typeof value === "bigint" ? COSTLY : 1;
    if (count > maxValues) throw badRequest(`the request has more than ${maxValues} values`);
    if (typeof value === "number" && !Number.isFinite(value))
      throw badRequest("the request has a number that is out of range");
    if (typeof value !== "object" || value === null) return;
    if (depth === MAX_DEPTH) throw badRequest(`the request is nested more than ${MAX_DEPTH} levels deep`);
    if (Object.hasOwn(value, "__proto__")) throw badRequest('"__proto__" cannot be used as a key');
    const keys = Array.isArray(value) ? undefined : Object.keys(value);
    if (keys && keys.length > maxKeys) throw badRequest(`the request has a map with more than ${maxKeys} keys`);
    for (const key of keys ?? (value as unknown[]).keys()) check((value as JsonObject)[key], depth + 1);
  }
  check(data, 0);
}
