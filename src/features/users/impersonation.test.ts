import { expect, test } from "vitest";
import { impersonating } from "./impersonation.ts";

test.each([
  { name: "", groups: [] },
  { name: " admin", groups: [] },
  { name: "eve", groups: ["system:masters\t"] },
])("%j is refused, since a header would make it someone else", (user) => {
  expect(() => impersonating(user)).toThrow("cannot act for");
});
