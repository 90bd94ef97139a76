import { expect, onTestFinished, test } from "vitest";
import { ObjectTable } from "#core/store/objects";
import { writeSetting } from "#core/store/settings";
import { openTestStore } from "#core/store/testing/test-store";
import { refuseEmptyStore } from "./empty-store.ts";

const OWNER = { apiVersion: "apps.openshift.io/v1", kind: "DeploymentConfig", name: "web", controller: true };
const clusterWith = (ownerReferences) => ({
  list: async () => ({ items: [{ metadata: { namespace: "shop", name: "web-1", ownerReferences } }] }),
});

async function newStore() {
  const store = await openTestStore();
  onTestFinished(() => store.close());
  return store;
}

test("a new store is refused where DeploymentConfigs own pods, until those are released", async () => {
  const store = await newStore();
  await expect(refuseEmptyStore(store, clusterWith([OWNER]))).rejects.toThrow("the owner of shop/web-1");
  await expect(refuseEmptyStore(store, clusterWith([]))).resolves.toBeUndefined();
});

test.each([
  ["has served a cluster", ({ db }) => writeSetting(db, "cluster", "uid")],
  [
    "was restored",
    (tx) => new ObjectTable("deploymentconfigs.apps.openshift.io").put(tx, { metadata: { name: "web" } }),
  ],
])("a store that %s is not", async (_, fill) => {
  const store = await newStore();
  await store.write(fill);
  await expect(refuseEmptyStore(store, clusterWith([OWNER]))).resolves.toBeUndefined();
});
