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

test.for(["the registry", "its token service"])("a login that %s quotes is not in the error", async (refuser) => {
  const registry = await MockRegistry.start();
  onTestFinished(() => registry.close());
  registry.intercept = ({ url, headers: { authorization } }, response) => {
    const errors = [{ message: `no such login: ${authorization}, secret` }];
    if (!authorization) response.writeHead(401, { "www-authenticate": 'Bearer realm="/token"' }).end();
    else if (url.startsWith("/token") && refuser === "the registry") response.end('{"token":"granted"}');
    else response.writeHead(403).end(JSON.stringify({ errors }));
  };
  const visit = { origin: `${registry.host}/app`, insecure: true, projects: [], signal: new AbortController().signal };
  const outside = new OutsideRegistries({ [registry.host]: { credentials, insecure: true } });
  await expect(outside.visit(visit, (client, name) => client.listTags(name))).rejects.toThrow(
    /no such login: \w+ \*\*\*, \*\*\* \(403\)$/,
  );
});
