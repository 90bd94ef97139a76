import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { waitFor } from "#core/support/wait";
import { freePort } from "#operations/cluster/testing/free-port";
import { WireClient } from "#services/registry/testing/wire-client";
import { programPath } from "../../e2e/support/programs.ts";

/** Debian's `docker-registry`, with its descriptor cache on and no authentication or access log to slow it. */
export async function startDistribution(folder: string, certificateBase: string, ca: string) {
  const addr = `127.0.0.1:${await freePort()}`;
  const config = {
    version: "0.1",
    log: { level: "error", accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: folder }, cache: { blobdescriptor: "inmemory" } },
    http: { addr, secret: "bench", tls: { certificate: `${certificateBase}.crt`, key: `${certificateBase}.key` } },
  };
  mkdirSync(folder);
  writeFileSync(join(folder, "config.yml"), JSON.stringify(config));
  const child = spawn(await programPath("docker-registry"), ["serve", join(folder, "config.yml")], { stdio: "ignore" });
  const connection = { url: `https://${addr}`, ca };
  const client = new WireClient(connection);
  await waitFor("distribution to start", () => client.expect(200, "GET", "/v2/"));
  function write(path: string, name: string, content: string | Buffer): void {
    mkdirSync(join(folder, "docker/registry/v2", path), { recursive: true });
    writeFileSync(join(folder, "docker/registry/v2", path, name), content);
  }
  return {
    connection,
    client,
    /** Writes the files that pushes would, since pushing thousands of tags takes it minutes. */
    addTags(repository: string, digest: string, tags: string[]): void {
      for (const tag of tags)
        write(join("repositories", repository, "_manifests/tags", tag, "current"), "link", digest);
    },
    /** The same for a manifest, whose blobs it does not look for when it is read. */
    addManifest(repository: string, digest: string, manifest: Buffer): void {
      const hex = digest.slice("sha256:".length);
      write(join("blobs/sha256", hex.slice(0, 2), hex), "data", manifest);
      write(join("repositories", repository, "_manifests/revisions/sha256", hex), "link", digest);
    },
    async stop(): Promise<void> {
      await client.close();
      if (child.kill()) await once(child, "close");
    },
  };
}
