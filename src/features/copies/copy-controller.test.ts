import { expect, test } from "vitest";
import { digestOf } from "#core/images/digest";
import { checkImages } from "#core/images/fsck-tables";
import { imageTable } from "#core/images/image-objects";
import { findImage } from "#core/images/images";
import { MediaType } from "#core/images/manifest";
import { purgeImage } from "#core/images/purge";
import { ACTOR } from "#core/images/testing/bare-registry";
import { image, signatureTag } from "#core/images/testing/content";
import { limitOf, spaceOfCopies } from "./budget.ts";
import { copyRig } from "./testing/rig.ts";

const APP = image(["base", "app"]);
const KEPT = { state: "Kept", message: undefined };
const containing = (text) => expect.stringContaining(text);
const poll = (read) => expect.poll(read, { timeout: 20_000 });

function indexOf(children) {
  const manifests = children.map(([{ mediaType, digest, bytes }, more]) => ({
    mediaType,
    digest,
    size: bytes.length,
    ...more,
  }));
  const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: MediaType.ociIndex, manifests }));
  return { digest: digestOf(bytes), bytes, blobs: [], children: children.map(([child]) => child) };
}

function requireLogin(mock, password = "secret") {
  mock.intercept = ({ headers }, response) => {
    if (headers.authorization !== `Basic ${btoa(`owner:${password}`)}`)
      response.writeHead(401, { "www-authenticate": "Basic" }).end();
  };
}

test("an index is copied for the nodes' platforms, with what is attached to it, and is no damage to the store", async () => {
  const rig = await copyRig();
  const [foreign, attestation, unwanted] = [image(["arm"]), image(["provenance"]), image(["arm provenance"])];
  const attests = ({ digest }) => ({
    platform: { os: "unknown", architecture: "unknown" },
    annotations: { "vnd.docker.reference.digest": digest },
  });
  const index = indexOf([
    [foreign, { platform: { os: "linux", architecture: "arm64" } }],
    [APP, { platform: { os: "linux", architecture: "amd64" } }],
    [attestation, attests(APP)],
    [unwanted, attests(foreign)],
  ]);
  const [signature, sbom] = [image(["signature"]), image(["sbom"], { subject: APP })];
  rig.publish("app:1", index);
  rig.publish(`app:${signatureTag(index)}`, signature);
  rig.publish("app", sbom);
  rig.mock.content.set(`/v2/app/referrers/${APP.digest}`, indexOf([[sbom]]).bytes);
  const asked = [];
  rig.mock.intercept = ({ method, url }) => asked.push(`${method} ${url}`);
  await rig.need("app:1");
  await rig.awaitStatus("app:1", { ...KEPT, digests: [index.digest] });
  await poll(() => asked.at(-1)).toContain(`${attestation.digest.replace(":", "-")}.sbom`);

  const repository = await rig.repositoryOf("app:1");
  const stateOf = async ({ digest }) => (await findImage(rig.store.db, repository, digest))?.state;
  await rig.budget.trashUnused(0);
  for (const kept of [index, APP, attestation, signature, sbom]) expect(await stateOf(kept)).toBe("live");
  expect(asked[0]).toBe("HEAD /v2/app/manifests/1");
  const fetched = asked.filter((request) => request.startsWith("GET"));
  expect(fetched).toEqual([...new Set(fetched)]);
  expect(fetched.filter((request) => [foreign, unwanted].some(({ digest }) => request.endsWith(digest)))).toEqual([]);
  expect(await imageTable.list(rig.store.db)).toEqual([]);
  expect((await checkImages(rig.store.db, "")).damage).toEqual([]);

  await rig.release("app:1");
  await rig.budget.trashUnused(0);
  for (const kept of [index, APP, attestation, signature, sbom]) expect(await stateOf(kept)).toBe("pruned");
  rig.mock.content.clear();
  await rig.need("app:1");
  await poll(() => stateOf(signature)).toBe("live");
});

test("a stored blob is reused only from the same repository, for a project that its registry has let in", async () => {
  const rig = await copyRig();
  rig.publish("app:1", APP);
  requireLogin(rig.mock);
  for (const project of ["shop", "second"]) rig.logins.set(project, "secret");
  await rig.need("app:1");
  await rig.awaitStatus("app:1", KEPT);

  for (const path of rig.mock.content.keys()) if (path.includes("/blobs/")) rig.mock.content.delete(path);
  rig.publish("claimed:1", { ...APP, blobs: [] });
  await Promise.all([rig.need("app:1", "second"), rig.need("claimed:1", "second"), rig.need("app:1", "stranger")]);
  await rig.awaitStatus("app:1", KEPT, "second");
  await rig.awaitStatus("claimed:1", { state: "NotKept", message: containing("blob unknown") }, "second");
  // The configuration has the right login too, which is not the project's.
  await rig.awaitStatus("app:1", { state: "NotKept", message: containing("401") }, "stranger");
});

test("a copy that has lost a layer on the disk gets it again", async () => {
  const rig = await copyRig({ checkEvery: "1s" });
  rig.publish("app:1", APP);
  await rig.need("app:1");
  await rig.awaitStatus("app:1", KEPT);
  await rig.blobs.bytes.remove(digestOf("base"));
  await poll(() => rig.blobs.bytes.size(digestOf("base"))).toBe(4);
});

test("a private address that is not listed is never asked", async () => {
  const rig = await copyRig({}, { isListed: false });
  await rig.need("app:1");
  await rig.awaitStatus("app:1", { state: "NotKept", message: containing("a loopback address") });
  expect(rig.mock.requests).toEqual([]);
});

test("a copy that needed a login is withdrawn after its grace, and one that needed none stays", async () => {
  const rig = await copyRig({ grace: "1s", checkEvery: "1s" });
  rig.logins.set("shop", "secret");
  for (const name of ["public:1", "private:1"]) rig.publish(name, APP);
  await rig.need("public:1");
  await poll(() => rig.mock.requests.at(-1)).toContain(".sbom");
  requireLogin(rig.mock);
  await rig.need("private:1");
  await poll(() => rig.mock.requests.join()).toMatch(/private\/manifests\/\S+\.sbom/);

  requireLogin(rig.mock, "changed");
  await rig.awaitStatus("private:1", { state: "OnlyCopy", message: containing("serves only until") });
  await rig.awaitStatus("private:1", { state: "NotKept", message: containing("was withdrawn"), digests: [] });
  await rig.awaitStatus("public:1", { state: "OnlyCopy" });
  rig.logins.set("shop", "changed");
  await rig.awaitStatus("private:1", KEPT);
});

test("a registry that says when to come back gets no request before then, for any image", async () => {
  const rig = await copyRig();
  for (const name of ["one:1", "two:1"]) rig.publish(name, APP);
  const times = [];
  rig.mock.intercept = (_, response) => {
    if (times.push(Date.now()) === 1) response.writeHead(429, { "retry-after": "2" }).end();
  };
  await rig.need("one:1");
  await rig.awaitStatus("one:1", { message: containing("429") });
  await rig.need("two:1");
  for (const name of ["one:1", "two:1"]) await rig.awaitStatus(name, KEPT);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(1990);
});

test("what does not fit the budget is not copied, until a copy that nothing needs makes way", async () => {
  const rig = await copyRig({ budget: "15k" });
  for (const name of ["one", "two"])
    rig.publish(`${name}:1`, image([name.repeat(3000)].map((text) => text.slice(0, 4500))));
  await rig.need("one:1");
  await rig.awaitStatus("one:1", KEPT);
  await rig.need("two:1");
  await rig.awaitStatus("two:1", { state: "NotKept", message: containing("copies.budget") });
  await rig.awaitStatus("one:1", KEPT);
  await rig.release("one:1");
  await rig.awaitStatus("two:1", KEPT);
  expect(await spaceOfCopies(rig.store.db)).toBeLessThanOrEqual(15_000);
});

test("every budget leaves room for pushes", () => {
  expect([limitOf(undefined, 1000), limitOf(5000, 1000), limitOf(100, 1000)]).toEqual([250, 900, 100]);
  expect(limitOf(undefined, Number.POSITIVE_INFINITY)).toBe(100 * 1024 ** 3);
});

test("a digest that was destroyed by force is not copied again", async () => {
  const rig = await copyRig({ checkEvery: "1s" });
  rig.publish("app:1", APP);
  await rig.need("app:1");
  await rig.awaitStatus("app:1", KEPT);
  await rig.store.write((tx) => purgeImage(tx, APP.digest, ACTOR));
  await rig.need(`app@${APP.digest}`, "second");
  const barred = { state: "NotKept", message: containing("by force") };
  await rig.awaitStatus("app:1", barred);
  await rig.awaitStatus(`app@${APP.digest}`, barred, "second");
});

test("the configuration excludes registries and repositories by whole parts of a name", async () => {
  const { copies } = await copyRig({ exclude: ["quay.example", "docker.io/nginx", "ghcr.example/team"] });
  for (const name of [
    "quay.example/a/b",
    "nginx:1",
    "ghcr.example/team/app",
    "registry.example.test/shop/app",
    "sha256:ab",
  ])
    expect(copies.nameOf(name)).toBeUndefined();
  expect(["nginx-plus", `ghcr.example/teams/app:1@${APP.digest}`].map((name) => copies.nameOf(name))).toEqual([
    "docker.io/library/nginx-plus:latest",
    `ghcr.example/teams/app@${APP.digest}`,
  ]);
  expect((await copyRig({ enabled: false })).copies.nameOf("nginx")).toBeUndefined();
});
