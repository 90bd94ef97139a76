import { chunks } from "./collections.ts";
import { type JsonObject, parseJson, stringifyJson } from "./json.ts";
import type { Pace } from "./pace.ts";

// Large JSON is written and read in steps. Its pieces join to its text. Each opens a container, closes one, or holds
// whole members, and starts with a comma if a member comes before it.

const MANY_VALUES = 3000;
const MEMBERS_PER_PIECE = 200;
/** What lies deeper is one piece, since each level counts its values again. */
const MAX_DEPTH = 10;

/** Whether JSON data has so many values that work on each would hold up the event loop. It counts no further. */
export function hasManyValues(...data: unknown[]): boolean {
  const values = [...data];
  for (const value of values) {
    if (typeof value !== "object" || value === null) continue;
    for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
      if (values.push((value as JsonObject)[key]) > MANY_VALUES) return true;
    }
  }
  return false;
}

/** `stringifyJson` in steps. The value must not change meanwhile. */
export async function stringifyPieces(value: unknown, pace: Pace): Promise<string[]> {
  if (!hasManyValues(value)) return [stringifyJson(value)];
  const pieces: string[] = [];
  for (const piece of piecesOf(value as JsonObject, "", 1)) {
    pieces.push(piece);
    await pace();
  }
  return pieces;
}

function* piecesOf(container: JsonObject, prefix: string, depth: number): Generator<string> {
  const isList = Array.isArray(container);
  const keys = isList ? [...container.keys()].map(String) : Object.keys(container);
  let comma = "";
  yield prefix + (isList ? "[" : "{");
  for (const some of chunks(keys, keys.length > MEMBERS_PER_PIECE ? MEMBERS_PER_PIECE : 1)) {
    const [first = ""] = some;
    if (some.length === 1 && depth < MAX_DEPTH && hasManyValues(container[first])) {
      yield* piecesOf(container[first] as JsonObject, comma + (isList ? "" : `${JSON.stringify(first)}:`), depth + 1);
    } else {
      const members = isList ? some.map((key) => container[key]) : pick(container, some);
      const text = stringifyJson(members).slice(1, -1);
      if (!text) continue;
      yield comma + text;
    }
    comma = ",";
  }
  yield isList ? "]" : "}";
}

function pick(object: JsonObject, keys: string[]): JsonObject {
  return Object.fromEntries(keys.map((key) => [key, object[key]]));
}

/** `parseJson` in steps, of what `stringifyPieces` gave. */
export async function parsePieces<T>(pieces: string[], pace: Pace): Promise<T> {
  const root: unknown[] = [];
  const open: (unknown[] | JsonObject)[] = [root];
  for (const piece of pieces) {
    if (piece === "]" || piece === "}") {
      open.pop();
      continue;
    }
    const container = open.at(-1) ?? root;
    const closer = piece.endsWith("[") ? "]" : piece.endsWith("{") ? "}" : "";
    const text = piece.slice(piece.startsWith(",") ? 1 : 0) + closer;
    const members = parseJson<object>(Array.isArray(container) ? `[${text}]` : `{${text}}`);
    if (Array.isArray(container)) container.push(...(members as unknown[]));
    // An assignment to "__proto__" would set the prototype.
    else Object.defineProperties(container, Object.getOwnPropertyDescriptors(members));
    if (closer) open.push(Object.values(members)[0]);
    if (pieces.length > 1) await pace();
  }
  return root[0] as T;
}

/** A deep copy of JSON data, made in steps if it is large. */
export async function copyJson<T>(value: T, pace: Pace): Promise<T> {
  return hasManyValues(value) ? parsePieces(await stringifyPieces(value, pace), pace) : structuredClone(value);
}
