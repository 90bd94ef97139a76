import { beforeAll, expect, test } from "vitest";
import { ask } from "#features/retention/client";
import { TestServer, type TestUser } from "#server/testing/test-server";
import { CauseReviews, MAX_TEXT_LENGTH } from "./schema.ts";

let user: TestUser;
beforeAll(async () => {
  const server = await TestServer.start();
  user = await server.newUser();
  return () => server.destroy();
});

test("a server with no cluster explains text to any user", async () => {
  const text = 'Failed to pull image "quay.io/team/app:v2": manifest unknown';
  const reply = await user.kube.create(CauseReviews, { spec: { text } });
  expect(reply.status?.findings).toMatchObject([{ cause: "tag-not-found", image: "quay.io/team/app:v2" }]);
});

test.each([
  [{ text: "" }, /empty/],
  [{ text: "x".repeat(MAX_TEXT_LENGTH + 1) }, /may have 1048576 characters/],
  [{ text: "x", namespace: "shop" }, /not both/],
  [{ kind: "Pod", namespace: "shop" }, /go together/],
  [{ kind: "Pod", name: "web" }, /needs spec.namespace/],
  [{ kind: "Secret", namespace: "shop", name: "web" }, /must be one of Pod, /],
  [{ kind: "Pod", namespace: "shop", name: ".." }, /expected the name of an object/],
  [{ kind: "Pod", namespace: "shop", name: "web" }, /no cluster/],
])("a review that cannot be answered says why: %#", async (spec, message) => {
  await expect(ask(user.kube, CauseReviews, spec)).rejects.toThrow(message);
});
