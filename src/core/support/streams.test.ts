import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { linesOf } from "./lines.ts";
import { limitBytes, readAll } from "./streams.ts";

const bytesOf = (...texts) => Readable.from(texts.map((text) => Buffer.from(text)));
const lines = (chunks, limits) => Readable.from(linesOf(Readable.from(chunks), limits)).toArray();

test("a stream may reach its limit, and is ended by one byte more", async () => {
  const tooLarge = () => new Error("too large");
  expect(String(await readAll(limitBytes(bytesOf("ab", "cd"), 4, tooLarge)))).toBe("abcd");
  const longer = bytesOf("ab", "cde", "f");
  await expect(readAll(limitBytes(longer, 4, tooLarge))).rejects.toThrow("too large");
  expect(longer.destroyed).toBe(true);
});

test("lines are whole, even where a chunk ends inside a character", async () => {
  const singleBytes = [...Buffer.from("né\n\nlast")].map((byte) => Buffer.of(byte));
  expect(await lines(singleBytes)).toEqual(["né", "", "last"]);
});

test("a long line is truncated or flushed, as asked", async () => {
  const chunks = ["ab", "cde", "f\ng\n"];
  expect(await lines(chunks, { truncateAt: 3 })).toEqual(["abc", "g"]);
  expect(await lines(chunks, { flushAt: 3 })).toEqual(["abcde", "f", "g"]);
});
