import { expect, test, vi } from "vitest";
import { digestOf } from "#core/images/digest";
import { PROJECT_LABEL } from "#core/images/projects";
import { image } from "#core/images/testing/content";
import { MINUTE } from "#core/support/duration";
import { copyReviewer } from "./reviews.ts";
import { copyRig } from "./testing/rig.ts";

const APP = image(["base", "app"]);
const containing = (text) => expect.stringContaining(text);

test("a short name that is too long to be written in full is not copied", async () => {
  const { copies } = await copyRig();
  expect(copies.nameOf("a".repeat(250))).toBeUndefined();
});

test("the check does not count on a copy that has lost a layer", async () => {
  const rig = await copyRig();
  rig.publish("app:1", APP);
  await rig.need("app:1");
  await rig.awaitStatus("app:1", { state: "Kept" });
  await expect.poll(() => rig.mock.requests.at(-1)).toContain(".sbom");
  rig.mock.content.clear();
  const findNamespace = async () => ({ metadata: { labels: { [PROJECT_LABEL]: "true" } } });
  const web = { kind: "Deployment", metadata: { namespace: "shop", name: "web" } };
  const review = () =>
    copyReviewer(
      { ...rig.context, findNamespace },
      { find: async () => undefined },
      rig.copies,
      rig.blobs.bytes,
    )(web, `${rig.mock.host}/app:1`, true);
  expect(await review()).toMatchObject({ isKept: true, isOnlyCopy: true });
  await rig.blobs.bytes.remove(digestOf("base"));
  expect(await review()).toMatchObject({ isKept: false, hasFailed: true, message: containing("lost a layer") });
});

test("the grace also runs where a registry tells strangers that a private repository does not exist", async () => {
  const rig = await copyRig({ checkEvery: "1s" });
  rig.publish("app:1", APP);
  rig.mock.intercept = ({ url, headers: { authorization } }, response) => {
    const isOwner = authorization === `Basic ${btoa("owner:secret")}`;
    if (url.startsWith("/token")) response.end(JSON.stringify({ token: isOwner ? "owner" : "stranger" }));
    else if (!authorization) response.writeHead(401, { "www-authenticate": 'Bearer realm="/token"' }).end();
    else if (authorization !== "Bearer owner") response.writeHead(404).end();
  };
  rig.logins.set("shop", "secret");
  await rig.need("app:1");
  await expect.poll(() => rig.mock.requests.join(), { timeout: 20_000 }).toContain(".sbom");
  rig.logins.delete("shop");
  await rig.awaitStatus("app:1", { state: "OnlyCopy" });
  expect((await rig.statusOf("app:1")).message).toContain("serves only until");
});

test("a layer that comes far too slowly does not keep its turn and its part of the budget", async () => {
  const rig = await copyRig();
  rig.publish("app:1", APP);
  const handle = rig.mock.handle.bind(rig.mock);
  let lateMs = 0;
  vi.spyOn(rig.store, "now").mockImplementation(() => Date.now() + lateMs);
  rig.mock.handle = async (request, response) => {
    if (!request.url.endsWith(digestOf("base"))) return handle(request, response);
    lateMs += 2 * MINUTE;
    response.write("b");
  };
  await rig.need("app:1");
  await rig.awaitStatus("app:1", { state: "NotKept", message: containing("too slowly") });
});
