import { expect, test } from "vitest";
import { parseReference } from "#core/images/reference";
import { untilAborted } from "#core/support/wait";
import { RegistryChecks } from "./registry-checks.ts";

const { signal } = new AbortController();
const query = (image, secrets = []) => ({ image: parseReference(image), secrets, platforms: [] });
const login = (user) => ({
  data: { ".dockercfg": btoa(JSON.stringify({ "docker.io": { auth: btoa(`${user}:pw`) } })) },
});

test("all spellings of an image share one query, unless their logins differ", async () => {
  let asked = 0;
  const checks = new RegistryChecks(async () => void asked++, signal);
  for (const name of ["nginx", "library/nginx:latest", "index.docker.io/library/nginx"])
    await checks.check(query(name));
  expect(asked).toBe(1);
  await checks.check(query("nginx", [login("ann")]));
  expect(asked).toBe(2);
});

test("once a registry has timed out four times in a row, its other queries end too", async () => {
  const asked = [];
  const checks = new RegistryChecks(async ({ image }, signal) => {
    asked.push(image.path);
    if (image.path === "hanging") await untilAborted(signal);
    return image.registry ? undefined : { cause: "registry-unreachable", summary: "no answer" };
  }, signal);
  const hanging = checks.check(query("hanging"));
  for (const name of ["a", "b", "c", "d"]) await checks.check(query(name));
  for (const fault of [await hanging, await checks.check(query("later"))]) expect(fault?.summary).toContain("gave up");
  expect(await checks.check(query("example.test/elsewhere"))).toBeUndefined();
  expect(asked).not.toContain("later");
});

test("a rate limit ends the queries of its own account only", async () => {
  const limited = { cause: "rate-limited", summary: "429" };
  const checks = new RegistryChecks(async ({ secrets }) => (secrets.length > 0 ? undefined : limited), signal);
  for (const name of ["a", "b", "c", "d"]) await checks.check(query(name));
  expect((await checks.check(query("e")))?.summary).toContain("gave up");
  expect(await checks.check(query("e", [login("ann")]))).toBeUndefined();
});
