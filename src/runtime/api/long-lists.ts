import { z } from "zod";
import { isJsonObject, type JsonObject } from "#core/support/json";

/** A list of a document whose items can be checked one by one. */
export interface LongList {
  path: string[];
  items: unknown[];
  itemSchema: z.ZodType;
}

const LONG = 200;

/** A copy of a document with its long lists emptied, and those lists. One that a rule may look at as a whole stays. */
export function takeLongLists(document: unknown, schema: z.core.$ZodType): { rest: unknown; lists: LongList[] } {
  const lists: LongList[] = [];
  function take(value: unknown, schema: z.core.$ZodType, path: string[]): unknown {
    if (schema._zod.def.checks?.length) return value;
    if (schema instanceof z.ZodOptional) return take(value, schema.unwrap(), path);
    if (schema instanceof z.ZodArray && Array.isArray(value) && value.length > LONG) {
      lists.push({ path, items: value, itemSchema: schema.element as z.ZodType });
      return [];
    }
    if (!(schema instanceof z.ZodObject && isJsonObject(value))) return value;
    const rest = { ...value };
    for (const [key, field] of Object.entries(schema.shape))
      if (Object.hasOwn(rest, key)) rest[key] = take(rest[key], field, [...path, key]);
    return rest;
  }
  return { rest: take(document, schema, []), lists };
}

/** The list that `takeLongLists` emptied, in the document as it was parsed. */
export function emptiedList(parsed: unknown, { path }: LongList): unknown[] {
  return path.reduce((parent, key) => (parent as JsonObject)[key], parsed) as unknown[];
}
