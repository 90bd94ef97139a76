import { expect, test } from "vitest";
import { secretsMayPull } from "./pull-rights.ts";

const HOST = "registry.test";
const authority = {
  authenticate: async (token) => (token.startsWith("revoked") ? undefined : { name: token, groups: [] }),
  allows: async ({ name }, { namespace }) => name === "puller" && namespace === "tools",
};

function mayPull(passwords, host = HOST) {
  const configOf = (password) => JSON.stringify({ auths: { [host]: { username: "any", password } } });
  const secrets = passwords.map((password) => ({ data: { ".dockerconfigjson": btoa(configOf(password)) } }));
  return secretsMayPull(authority, secrets, HOST, { project: "tools", stream: "app" });
}

test("one login for the host that may pull is enough", async () => {
  expect(await mayPull(["revoked", "stranger", "puller"])).toBe(true);
  expect(await mayPull(["revoked", "stranger"])).toBe(false);
  expect(await mayPull(["puller"], "other.test")).toBe(false);
});

test("only the first five different logins are tried", async () => {
  expect(await mayPull([...Array(5).fill("revoked"), "puller"])).toBe(true);
  expect(await mayPull([..."12345"].map((digit) => `revoked${digit}`).concat("puller"))).toBe(false);
});
