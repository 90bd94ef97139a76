import { expect, test } from "vitest";
import { excerptOf, failedChecks } from "./health-checks.ts";

test("a check that fails after many have passed is what an error quotes", () => {
  const passed = Array.from({ length: 30 }, (_, index) => `[+]poststarthook/number-${index} ok`);
  const reply = [...passed, "[-]poststarthook/rbac failed: reason withheld", "[+]shutdown ok", "readyz check failed"];
  const message = `GET /readyz gave 500: ${excerptOf(reply.join("\n"))}`;
  expect(failedChecks(message)).toEqual(["poststarthook/rbac failed: reason withheld"]);
});

test("any other reply is quoted from its start", () => {
  expect(excerptOf(" no such path\n")).toBe("no such path");
  expect(excerptOf("x".repeat(9000))).toHaveLength(500);
});
