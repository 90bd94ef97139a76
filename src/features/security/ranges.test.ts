import { expect, test } from "vitest";
import { annotationsFor, BLOCK_COUNT, freeBlock, GROUP_RANGES, MCS_LEVEL, rangesOf, UID_RANGE } from "./ranges.ts";

const namespaceWith = (annotations: Record<string, string>) => ({ metadata: { name: "shop", annotations } });
const inBlock = (block: number) => namespaceWith(annotationsFor(block, {}));

test("a block has 10,000 IDs, and the last ends where the range does", () => {
  const uids = { min: 1_000_060_000, max: 1_000_069_999 };
  expect(annotationsFor(6, {})[UID_RANGE]).toBe("1000060000/10000");
  expect(rangesOf(inBlock(6))).toEqual({ uids, groups: [uids], level: "s0:c4,c0" });
  expect(rangesOf(inBlock(BLOCK_COUNT - 1)).uids.max).toBe(1_999_999_999);
});

test("every block has an SELinux level of its own", () => {
  const levels = Array.from({ length: BLOCK_COUNT }, (_, block) => annotationsFor(block, {})[MCS_LEVEL]);
  expect(new Set(levels).size).toBe(BLOCK_COUNT);
  expect(levels.at(-1)).toBe("s0:c447,c318");
});

test("a block that any namespace reaches into is passed over, and the search wraps around", () => {
  const straddling = namespaceWith({ [UID_RANGE]: "1000019999-1000020000" });
  expect(freeBlock(0, [inBlock(0), straddling, namespaceWith({ [UID_RANGE]: "5000/10" })])).toBe(3);
  expect(freeBlock(BLOCK_COUNT - 1, [inBlock(BLOCK_COUNT - 1), inBlock(0)])).toBe(1);
  expect(freeBlock(0, [namespaceWith({ [UID_RANGE]: "1-2000000000" })])).toBeUndefined();
});

test("what an administrator has set stays, and a range that cannot be read is named", () => {
  const own = annotationsFor(0, namespaceWith({ [UID_RANGE]: "5000/10" }));
  expect(own).toEqual({ [UID_RANGE]: "5000/10", [GROUP_RANGES]: "5000/10", [MCS_LEVEL]: "s0:c1,c0" });
  expect(rangesOf(namespaceWith({ ...own, [GROUP_RANGES]: "1-2, 7/1" })).groups).toHaveLength(2);
  expect(() => rangesOf(namespaceWith({ ...own, [UID_RANGE]: "5000/0" }))).toThrow(`${UID_RANGE} of project shop`);
});
