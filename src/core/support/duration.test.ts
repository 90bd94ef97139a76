import { expect, test } from "vitest";
import { DAY, describeDuration, HOUR, parseDuration } from "./duration.ts";

test.each([
  ["0", 0],
  ["0s", 0],
  ["250ms", 250],
  ["1h30m", 1.5 * HOUR],
  ["1.5h", 1.5 * HOUR],
  ["14d", 14 * DAY],
])("%s is %i ms", (text, ms) => expect(parseDuration(text)).toBe(ms));

test.each(["", "60", "-1h", "1 h", "h", "1w"])("%j is refused", (text) => {
  expect(() => parseDuration(text)).toThrow("is not a duration");
});

test.each([
  [1000, "1 second"],
  [119_000, "119 seconds"],
  [3 * HOUR, "3 hours"],
  [-5000, "0 seconds"],
])("%i ms reads as %s", (ms, text) => expect(describeDuration(ms)).toBe(text));
