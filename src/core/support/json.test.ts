import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson, sameJson, stringifyJson, toJson, viaPlainJson } from "./json.ts";

test("an integer is a bigint only beyond 2^53, and digits in text stay text", () => {
  const text =
    '{"a":[9007199254740991,9007199254740992,-9223372036854775808,0.1234567890123456],"b":"\\":9007199254740993,"}';
  const value = parseJson(text);
  expect(value).toEqual({ a: [2 ** 53 - 1, 2n ** 53n, -(2n ** 63n), 0.1234567890123456], b: '":9007199254740993,' });
  expect(stringifyJson(value)).toBe(text);
  expect(parseJson(" 9007199254740993\n")).toBe(9007199254740993n);
  expect(() => parseJson("{9007199254740993: 9007199254740993}")).toThrow(SyntaxError);
});

test("a large number is read at the greatest depth that Kubernetes allows", () => {
  let value = parseJson(`${"[".repeat(10_000)}9007199254740993${"]".repeat(10_000)}`);
  while (Array.isArray(value)) [value] = value;
  expect(value).toBe(9007199254740993n);
});

test("any value comes back from its text", () => {
  const large = fc.bigInt({ min: 2n ** 53n, max: 2n ** 64n }).chain((size) => fc.constantFrom(size, -size));
  const text = fc.string({ unit: fc.constantFrom('"', "\\", ",", "}", "12345678901234567890", "\n", "é") });
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(large, text, fc.integer(), fc.constant(null)),
      fc.array(tie("value")),
      fc.dictionary(text, tie("value")),
    ),
  }));
  const check = (sent, indent) => {
    expect(parseJson(stringifyJson(sent, indent))).toEqual(sent);
    expect(viaPlainJson([sent], (plain) => JSON.parse(JSON.stringify(plain)))).toEqual(sent);
    expect(sameJson(sent, toJson(sent))).toBe(true);
  };
  fc.assert(fc.property(value, fc.constantFrom(0, 2), check), { seed: 1, numRuns: 200 });
});

test("values are the same whatever their keys' order, and differ in the last digit of a large number", () => {
  expect(sameJson({ a: 1, b: [2n ** 63n], c: undefined }, { b: [2n ** 63n], a: 1 })).toBe(true);
  for (const other of [[2n ** 63n + 1n], { 0: 2n ** 63n }, [2n ** 63n, null], [String(2n ** 63n)]]) {
    expect(sameJson([2n ** 63n], other)).toBe(false);
  }
  expect(sameJson({ a: null }, { b: null })).toBe(false);
});
