import { expect, test } from "vitest";
import { encodeCredentials, renewalTime } from "./pull-secrets.ts";

const token = `header.${Buffer.from(JSON.stringify({ iat: 1000, exp: 2000 })).toString("base64url")}.signature`;
const secret = { data: { ".dockercfg": encodeCredentials(["a:5000", "b:5000"], token) } };

test("a token is renewed with 40% of its life left", () => {
  expect(renewalTime(secret, ["a:5000", "b:5000"])).toBe(1_600_000);
});

test("a secret is renewed at once if it lacks a name of the registry, or is damaged", () => {
  expect(renewalTime(secret, ["a:5000", "new:5000"])).toBe(0);
  expect(renewalTime({ data: { ".dockercfg": btoa("{") } }, ["a:5000"])).toBe(0);
});
