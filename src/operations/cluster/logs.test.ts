import { expect, test } from "vitest";
import { likelyCause } from "./logs.ts";

test.each([
  [
    "an error before a usage text",
    "Error: unknown flag: --x\nUsage:\n  --fatal-errors  stop on error\n",
    "Error: unknown flag: --x",
  ],
  [
    "a panic before its stack",
    "I0101 ok\npanic: no space\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:1\n",
    "panic: no space",
  ],
  ["the last line, when none reads like an error", "mount: /x: not a directory\n", "mount: /x: not a directory"],
  ["the newest run that said anything", "error: old\n--- exited\n--- starting\nnew\n--- exited\n--- starting\n", "new"],
  ["nothing, in an empty log", "--- starting\n", undefined],
])("the likely cause is %s", (_, log, cause) => {
  expect(likelyCause(log)).toBe(cause);
});
