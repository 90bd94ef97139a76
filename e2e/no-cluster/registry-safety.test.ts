import { once } from "node:events";
import { copyFile, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { connect } from "node:tls";
import { describe, type TestContext, test } from "vitest";
import { RESERVED_BYTES } from "#core/store/file-blob-store";
import { runProgram } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { pushImage } from "#operations/platform/image";
import { ensureAuthority, ensureCertificate } from "#runtime/config/certificates";
import { RegistryClient } from "#runtime/registry-client/client";
import { imageOf } from "#server/testing/test-server";
import { newImage, randomLayer, withDigest } from "#services/registry/testing/wire-client";
import { crashRepeatedly } from "../support/crashes.ts";
import { ServerProcess } from "../support/server-process.ts";
import { Site } from "../support/site.ts";

// Each test has a server of its own, with no cluster, and needs no root.

const MIB = 1024 * 1024;
const IN_OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"];
const canMount = (await runProgram("sh", ["-c", `${IN_OWN_MOUNTS.join(" ")} true`])).code === 0;

async function newSite({ onTestFinished }: TestContext): Promise<Site> {
  const site = await Site.create();
  onTestFinished(() => rm(site.scratch, { recursive: true, force: true }));
  return site;
}

async function serve(context: TestContext, site: Site, flags?: string[], through?: string[]): Promise<ServerProcess> {
  const server = await ServerProcess.start(site.data, flags, through);
  context.onTestFinished(async () => void (await server.stop()));
  return server;
}

describe.concurrent("the registry", () => {
  test("loses nothing that it acknowledged when it is killed during pushes", async (context) => {
    const { acknowledged, interrupted } = await crashRepeatedly((await newSite(context)).data, 4);
    context.expect(Math.min(acknowledged, interrupted)).toBeGreaterThanOrEqual(4);
  });

  test.skipIf(!canMount && !process.env.CI)("refuses a push on a full disk, and harms nothing", async (context) => {
    const { expect } = context;
    const site = await newSite(context);
    await site.data.claim();
    const mount = `mount -t tmpfs -o size=${RESERVED_BYTES + 16 * MIB} tmpfs "$0" && exec "$@"`;
    const server = await serve(context, site, [], [...IN_OWN_MOUNTS, "sh", "-c", mount, site.data.path("store")]);
    const { client } = server;
    const disk = `/proc/${server.pid}/root${site.data.path("store")}`;
    await server.newProject("full");
    const layer = randomLayer();
    const [kept, spare] = [
      await client.push("full/app", newImage([layer]), "v1"),
      await client.push("full/app", newImage()),
    ];
    const refusal = { status: 507, message: expect.stringContaining("disk is full") };

    await expect(client.pushBlob("full/app", randomLayer(20 * MIB))).rejects.toMatchObject({ answer: refusal });
    expect(await readdir(join(disk, "uploads"))).toEqual([]);
    await client.expect(202, "DELETE", `full/app/manifests/${spare.digest}`);

    // Another program takes even the room that uploads leave.
    await expect(writeFile(join(disk, "filler"), Buffer.alloc(RESERVED_BYTES + 16 * MIB))).rejects.toThrow("ENOSPC");
    await expect(client.pushBlob("full/app", randomLayer())).rejects.toMatchObject({ answer: refusal });
    await client.expect(200, "HEAD", `full/app/blobs/${layer.digest}`);
    expect(await client.pull("full/app", "v1")).toBe(kept.digest);

    await rm(join(disk, "filler"));
    await client.push("full/app", newImage([randomLayer(MIB)]), "v3");
    expect((await client.json("full/app/tags/list")).tags).toEqual(["v1", "v3"]);
    expect(await site.berth("fsck")).toContain("no problems");
  });

  test("finishes an upload when it is told to stop, and fsck then finds damage with or without it", async (context) => {
    const { expect } = context;
    const site = await newSite(context);
    const first = await serve(context, site);
    await first.newProject("team");
    const [layer, body] = [randomLayer(2 * MIB), new PassThrough()];
    const location = withDigest(await first.client.startUpload("team/app"), layer.digest);
    const upload = first.client.expect(201, "PUT", location, body);
    body.write(layer.bytes.subarray(0, MIB));
    const uploads = site.data.path("store", "uploads");
    await waitFor(
      "bytes to arrive",
      async () => (await readFile(join(uploads, ...(await readdir(uploads))))).length > 0,
    );
    const stopped = first.stop();
    await waitFor("the drain to start", () =>
      first.client.send("GET", "/healthz").then(
        () => false,
        () => true,
      ),
    );
    body.end(layer.bytes.subarray(MIB));
    await upload;
    expect(await stopped).toBe(0);
    expect(first.log.map((line) => JSON.parse(line).msg).at(-1)).toBe("stopped");

    const second = await serve(context, site);
    const image = await second.client.push("team/app", newImage([layer]), "v1");
    await writeFile(site.data.path("store", "blobs", layer.digest.replace(/:(..)/, "/$1/$1")), Buffer.alloc(2 * MIB));
    const online = await site.run("berth", ["fsck"]);
    expect(online).toMatchObject({ code: 1, stderr: expect.stringContaining("100%") });
    expect(online.stdout).toContain(`affects team/app@${image.digest} (tagged v1)`);
    await second.stop();
    expect(await site.run("berth", ["fsck"])).toMatchObject({ code: 1, stdout: online.stdout });
  });

  test("serves plain HTTP for a proxy", async (context) => {
    const server = await serve(context, await newSite(context), ["--no-tls"]);
    context.expect(server.connection.url).toMatch(/^http:/);
    await server.newProject("plain");
    const { digest } = await server.client.push("plain/app", newImage(), "v1");
    context.expect(await server.client.pull("plain/app", "v1")).toBe(digest);
  });

  test("serves a certificate that it is given, and takes up its renewal but not a broken one", async (context) => {
    const { expect } = context;
    const site = await newSite(context);
    const folder = join(site.scratch, "certificates");
    await mkdir(folder);
    const authority = await ensureAuthority(join(folder, "ca"), "Operator");
    const issue = (commonName: string) =>
      ensureCertificate(join(folder, commonName), authority, {
        commonName,
        hosts: ["images.test", "127.0.0.1"],
        usages: ["server"],
      });
    const [old, renewed] = [await issue("old"), await issue("renewed")];
    const mismatched = await site.run("berth", ["serve", "--tls-cert", old.certFile, "--tls-key", renewed.keyFile]);
    expect(mismatched).toMatchObject({ code: 1, stderr: expect.stringContaining("is not the key of") });

    const server = await serve(context, site, ["--tls-cert", old.certFile, "--tls-key", old.keyFile]);
    async function servedTo(servername?: string): Promise<unknown> {
      const port = Number(new URL(server.connection.url).port);
      const socket = connect({ host: "127.0.0.1", port, servername, ca: [authority.cert, server.connection.ca] });
      await once(socket, "secureConnect");
      const { subject } = socket.getPeerCertificate();
      socket.destroy();
      return subject.CN;
    }
    const names = [undefined, "images.test", "image-registry.openshift-image-registry.svc"];
    expect(await Promise.all(names.map(servedTo))).toEqual(["old", "old", "Berth server"]);
    // The administrator's tools know only Berth's own authority.
    await Promise.all([site.oc("get", "projects"), site.berth("holds")]);
    // A workload that pulls by the certificate's name must hold its image.
    await site.oc("new-project", "team");
    const client = new RegistryClient(await site.registry(), {
      ca: authority.cert,
      token: (await site.access()).token,
    });
    await pushImage(client, "team/app", "v1", await imageOf("named")).finally(() => client.close());
    await site.berth(
      "holds",
      "add",
      `images.test:${new URL(server.connection.url).port}/team/app:v1`,
      "--reason=named",
    );
    expect(await site.berth("holds", "team/app")).toContain("named");

    await copyFile(renewed.certFile, old.certFile);
    await waitFor("a warning", () => server.log.some((line) => line.includes("is not the key of")));
    expect(await servedTo("images.test")).toBe("old");
    await copyFile(renewed.keyFile, old.keyFile);
    await waitFor("the new certificate", async () => (await servedTo("images.test")) === "renewed");
    expect(await servedTo()).toBe("renewed");
  });
});
