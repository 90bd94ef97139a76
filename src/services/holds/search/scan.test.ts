import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { decodedLayers } from "./decode.ts";
import { atOnce, replaced, STEP_LENGTH } from "./scan.ts";

test("a replacement by slices is that of the whole text, wherever a slice ends", () => {
  const pattern = /a+b?|(?<=c)d(?=c)/g;
  const piece = fc.oneof(fc.constantFrom("a", "b", "c", "d"), fc.constant("a".repeat(STEP_LENGTH * 1.5)));
  const check = (offset, pieces) => {
    const text = " ".repeat(STEP_LENGTH - offset) + pieces.join("");
    const bySlices = atOnce(replaced(text, pattern, ([match]) => `<${match.length}>`));
    expect(bySlices === text.replace(pattern, (match) => `<${match.length}>`)).toBe(true);
  };
  fc.assert(fc.property(fc.nat(6), fc.array(piece, { maxLength: 8 }), check), { seed: 1, numRuns: 100 });
});

test("each pass over a large decoded layer pauses after every slice", async () => {
  const slices = 20;
  const text = `${"a%20b ".repeat((slices * STEP_LENGTH) / 4)}${btoa("the end, encoded again")}`;
  const layers = [];
  let pauses = 0;
  for await (const layer of decodedLayers("", [gzipSync(text).toString("base64")], async () => void pauses++))
    layers.push(layer.trim().slice(-22));
  expect(layers[1]).toBe("the end, encoded again");
  // Broken words, escapes, certificates and base64.
  expect(pauses).toBeGreaterThan(4 * slices);
});
