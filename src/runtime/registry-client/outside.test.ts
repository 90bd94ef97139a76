import { expect, onTestFinished, test } from "vitest";
import { OutsideRegistries, type RegistrySettings } from "./outside.ts";
import { MockRegistry } from "./testing/mock-registry.ts";

const credentials = { username: "admin", password: "secret" };

/** The logins that a registry with no TLS gets to see, when a user says that it is insecure. */
async function loginsSeen(settings: RegistrySettings): Promise<unknown[]> {
  const registry = await MockRegistry.start();
  onTestFinished(() => registry.close());
  const seen: unknown[] = [];
  registry.intercept = ({ headers: { authorization } }, response) => {
    if (authorization) seen.push(authorization);
    else response.writeHead(401, { "www-authenticate": "Basic" }).end();
  };
  const visit = { origin: `${registry.host}/app`, insecure: true, projects: [], signal: new AbortController().signal };
  const outside = new OutsideRegistries({ [registry.host]: settings });
  await outside.visit(visit, (client, name) => client.listTags(name)).catch(() => undefined);
  return seen;
}

test("only the configuration can have its credentials sent over a connection that is not verified", async () => {
  expect(await loginsSeen({ credentials })).toEqual([]);
  expect(await loginsSeen({ credentials, insecure: true })).toEqual([`Basic ${btoa("admin:secret")}`]);
});
