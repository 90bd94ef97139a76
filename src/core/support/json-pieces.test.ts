import { expect, test } from "vitest";
import { parseJson, stringifyJson } from "./json.ts";
import { parsePieces, stringifyPieces } from "./json-pieces.ts";
import { unpaced } from "./pace.ts";

const list = Array.from({ length: 4001 }, (_, n) => ({ name: `t${n}[`, absent: undefined, from: { n } }));
const map = Object.fromEntries(list.map((item) => [`k:{"name":"${item.name}"}`, item]));

test.each([
  ["null", null],
  ["a small object", { a: [1, "{"], b: {} }],
  ["a long list", list],
  ["a wide object", map],
  ["nested ones", { gone: undefined, a: [[], { map, big: 2n ** 62n }, undefined, list], 7: list, z: "]" }],
  ["a key named __proto__", Object.fromEntries([["__proto__", map]])],
])("the pieces of %s are short, join to its text, and are read back", async (_, value) => {
  const text = stringifyJson(value);
  const pieces = await stringifyPieces(value, unpaced);
  expect(pieces.join("") === text).toBe(true);
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(20_000);
  expect(stringifyJson(await parsePieces(pieces, unpaced)) === stringifyJson(parseJson(text))).toBe(true);
});
