import { expect, test } from "vitest";
import { parseConfig } from "#runtime/config/config";
import { seenFromHost } from "./storage.ts";

const storageAt = (host) =>
  parseConfig(
    `{store: {url: "postgres://a:b%40@${host}:5432/c"}, blobs: {s3: {bucket: d, endpoint: "http://${host}:9/"}}}`,
    "f",
  );

test("the host reaches on its loopback what the cluster knows as host.berth.internal", () => {
  expect(storageAt("127.0.0.1")).toMatchObject(seenFromHost(storageAt("host.berth.internal")));
  expect(storageAt("db.example.test")).toMatchObject(seenFromHost(storageAt("db.example.test")));
});
