import { afterAll, expect, test } from "vitest";
import { startTestRegistry } from "./testing/test-registry.ts";
import { descriptorOf, newImage, newIndex, randomLayer } from "./testing/wire-client.ts";

const site = await startTestRegistry();
const { admin } = site;
afterAll(() => site.destroy());

const basic = (password: string) => ({ authorization: `Basic ${btoa(`system:serviceaccount:a:b:${password}`)}` });
const anonymous = { authorization: "" };

test("a caller with no token is sent to the token endpoint, which checks the password", async () => {
  const challenge = await admin.expect(401, "GET", "/v2/", null, anonymous);
  expect(challenge.headers["www-authenticate"]).toBe(`Bearer realm="${site.url}/openshift/token"`);
  await admin.expect(401, "GET", "/openshift/token", null, basic("wrong"));
  const { body } = await admin.expect(200, "GET", "/openshift/token", null, basic("admin"));
  expect(JSON.parse(body.toString())).toEqual({ token: "admin", access_token: "admin" });
  await admin.expect(200, "GET", "/v2/", null, basic("admin"));

  const { token } = JSON.parse((await admin.expect(200, "GET", "/openshift/token", null, anonymous)).body.toString());
  await admin.expect(401, "GET", "/v2/", null, { authorization: `Bearer ${token}` });
});

test("behind a proxy, the challenge names the proxy", async () => {
  const forwarded = { ...anonymous, "x-forwarded-proto": "https", "x-forwarded-host": "images.test, inner.test" };
  const { headers } = await admin.expect(401, "GET", "/v2/", null, forwarded);
  expect(headers["www-authenticate"]).toBe('Bearer realm="https://images.test/openshift/token"');
});

test("knowing a digest gives no access", async () => {
  const layer = randomLayer();
  const secret = await admin.push("secret/app", newImage([layer]), "v1");
  await admin.pull("secret/app", "v1");
  const member = site.user("member", ({ namespace }) => namespace === "own");
  const own = await member.push("own/app", newImage(), "v1");
  const config = own.blobs.map(descriptorOf)[0];

  for (const path of [`blobs/${layer.digest}`, "manifests/v1", "tags/list", `referrers/${secret.digest}`]) {
    expect(await member.send("GET", `secret/app/${path}`)).toMatchObject({ status: 401, code: "DENIED" });
    expect(await member.send("GET", `none/app/${path}`)).toMatchObject({ status: 401, code: "DENIED" });
  }
  for (const from of ["&from=secret/app", "&from=own/app", ""])
    await member.expect(202, "POST", `own/app/blobs/uploads/?mount=${layer.digest}${from}`);
  await member.expect(400, "POST", `own/app/blobs/uploads/?digest=${layer.digest}`);
  for (const naming of [secret, newImage([], { config, layers: [descriptorOf(layer)] }), newIndex([secret])])
    expect(await member.putManifest("own/app", naming)).toMatchObject({ code: "MANIFEST_BLOB_UNKNOWN" });
  // These two are accepted, since neither part need exist.
  const asForeign = newImage([], { config, layers: [{ ...descriptorOf(layer), urls: ["https://layers.test"] }] });
  for (const naming of [asForeign, newIndex([], { subject: descriptorOf(secret) })])
    expect((await member.putManifest("own/app", naming, "v2")).status).toBe(201);

  for (const method of ["GET", "HEAD"]) {
    await member.expect(404, method, `own/app/blobs/${layer.digest}`);
    await member.expect(404, method, `own/app/manifests/${secret.digest}`);
  }
});

test("each operation needs its own right", async () => {
  const image = await admin.push("team/app", newImage(), "v1");
  const puller = site.user("puller", ({ verb }) => verb === "get");
  const pusher = site.user("pusher", ({ subresource }) => subresource === "layers");
  expect(await puller.pull("team/app", "v1")).toBe(image.digest);
  await puller.expect(401, "POST", "team/app/blobs/uploads/");
  expect((await puller.putManifest("team/app", image, "v2")).status).toBe(401);
  await puller.expect(401, "GET", "_catalog");
  await pusher.push("team/app", newImage(), "v2");
  await expect(pusher.push("team/new", image, "v1")).rejects.toThrow("may not create the image stream team/new");
  await expect(pusher.push("team/new", image, `${image.digest}?tag=v1`)).rejects.toThrow("may not create");
  await pusher.expect(401, "DELETE", "team/app/manifests/v1");
  const editor = site.user(
    "editor",
    ({ resource, namespace }) => resource === "imagestreamtags" && namespace === "team",
  );
  await editor.expect(401, "DELETE", "other/app/manifests/v1");
  await editor.expect(202, "DELETE", "team/app/manifests/v1");
});

test("a new project of an old name gets nothing from the caches", async () => {
  const layer = randomLayer();
  await admin.push("reused/app", newImage([layer]), "v1");
  await admin.pull("reused/app", "v1");
  site.controls.projectUids.set("reused", "another");
  for (const path of ["manifests/v1", `blobs/${layer.digest}`]) await admin.expect(404, "GET", `reused/app/${path}`);
});

test("the metrics need a right of their own, and count requests", async () => {
  await admin.expect(401, "GET", "/metrics", null, anonymous);
  await site.user("curious", ({ resource }) => resource === "imagestreams").expect(403, "GET", "/metrics");
  const scraper = site.user(
    "scraper",
    ({ resource, subresource }) => `${resource}/${subresource}` === "registry/metrics",
  );
  async function read(series: string): Promise<number> {
    const lines = (await scraper.expect(200, "GET", "/metrics")).body.toString().split("\n");
    return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length) ?? 0);
  }
  const [pushes, bytes] = [
    'berth_registry_requests_total{operation="PUT upload",code="201"}',
    "berth_registry_stored_bytes",
  ];
  const before = { pushes: await read(pushes), bytes: await read(bytes) };
  await admin.pushBlob("a/counted", randomLayer(500));
  expect([await read(pushes), await read(bytes)]).toEqual([before.pushes + 1, before.bytes + 500]);
});
