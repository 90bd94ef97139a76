import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { pushImage } from "#operations/platform/image";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import { RegistryClient } from "#runtime/registry-client/client";
import { type Interceptor, MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { imageOf } from "#server/testing/test-server";

/** A registry that lasts as long as the test, with an image for each `repository:tag`. */
export async function registryWith(...names: string[]): Promise<{ mock: MockRegistry; digests: string[] }> {
  const mock = await MockRegistry.start();
  onTestFinished(() => mock.close());
  const client = new RegistryClient(mock.host, { insecure: true });
  const digests = [];
  for (const name of names) {
    const [[repository, tag], image] = [name.split(":"), await imageOf(name)];
    await pushImage(client, repository, tag, image);
    digests.push(image.digest);
  }
  await client.close();
  mock.requests.length = 0;
  return { mock, digests };
}

/** Serves a registry with TLS too, under a name of its own. */
export async function withTls(mock: MockRegistry, name: string): Promise<{ host: string; ca: string }> {
  const folder = await mkdtemp(join(tmpdir(), "berth-check-"));
  const authority = await ensureAuthority(join(folder, "ca"), "Example");
  const subject = { commonName: name, hosts: [name], usages: ["server"] };
  const { cert, key } = await ensureCertificate(join(folder, "server"), authority, subject);
  await rm(folder, { recursive: true });
  const server = createServer({ cert, key }, (request, response) => void mock.handle(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { host: `${name}:${server.address().port}`, ca: authority.cert };
}

/** Admits only this password, quotes a wrong one in its error, and records each that it is sent. */
export function requirePassword(password: string, seen: string[] = []): Interceptor {
  return ({ headers: { authorization } }, response) => {
    if (authorization) seen.push(authorization);
    if (authorization === `Basic ${btoa(`owner:${password}`)}`) return;
    const errors = [{ code: "UNAUTHORIZED", message: `refused ${authorization ?? "a stranger"}` }];
    response.writeHead(401, { "www-authenticate": 'Basic realm="mock"' }).end(JSON.stringify({ errors }));
  };
}
