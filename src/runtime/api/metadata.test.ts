import { expect, test } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import { metadataOnUpdate } from "./metadata.ts";

test("an update of an object that is being deleted reads each finalizer a few times at most", () => {
  const names = Array.from({ length: 1000 }, (_, at) => `f${at}`);
  let reads = 0;
  const finalizers = new Proxy(names, { get: (list, key) => ++reads && list[key] });
  const current = { resourceVersion: "1", deletionTimestamp: "2020-01-01T00:00:00Z", finalizers };
  expect(metadataOnUpdate(Pods, { resourceVersion: "1", finalizers: names }, current).finalizers).toBe(names);
  expect(reads).toBeLessThan(5 * names.length);
});
