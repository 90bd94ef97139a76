import { expect, test } from "vitest";
import { BUILD_CACHE_NAMESPACE, cacheRepository, MAX_CACHE_AGE_MS } from "#core/images/build-cache";
import { findPullable } from "#core/images/pull";
import { ensureRepository, listRepositories } from "#core/images/repositories";
import { image } from "#core/images/testing/content";
import { ObjectTable } from "#core/store/objects";
import { bareContext } from "#services/holds/testing/bare-context";
import { trimBuildCaches } from "./build-caches.ts";
import { Pruner } from "./pruner.ts";

const buildConfigs = new ObjectTable("buildconfigs.build.openshift.io");
const CONFIG = { namespace: "team", name: "app", uid: "config" };

async function withCache() {
  const bare = await bareContext();
  const { registry } = bare;
  const { store, blobs } = registry;
  const projectUid = BUILD_CACHE_NAMESPACE;
  const context = { ...bare.context, findNamespace: async (name) => ({ metadata: { name, uid: name } }) };
  const settings = { keepYoungerThan: "1h", keepTagRevisions: 3, trash: "1h", overrides: {} };
  const pruner = new Pruner({ context, blobs, settings, refreshHolds: async () => undefined });
  await store.write((tx) => buildConfigs.put(tx, { metadata: CONFIG }));
  const cache = await store.write((tx) => ensureRepository(tx, { ...cacheRepository("team", CONFIG.uid), projectUid }));
  const rowsOf = (table) => store.db.selectFrom(table).selectAll().execute();
  return {
    registry,
    cache,
    trim: () => trimBuildCaches(context, pruner),
    pull: async (tag) => (await findPullable(store.db, cache, tag, registry.now))?.digest,
    events: async () => [...(await rowsOf("tag_events")), ...(await rowsOf("image_events"))].map(({ tag }) => tag),
    caches: () => listRepositories(store.db, projectUid),
  };
}

test("a step that goes leaves no event, and its tag does not fall back to an earlier image", async () => {
  const { registry, cache, trim, pull, events } = await withCache();
  const kept = image(["kept"]);
  await registry.push(cache, kept, "old");
  await registry.push(cache, image(["stale"]), "old");
  registry.now += MAX_CACHE_AGE_MS;
  await registry.push(cache, image(["replaced"]), "new");
  await registry.push(cache, kept, "new");
  await trim();
  expect([await events(), await pull("old"), await pull("new")]).toEqual([["new"], undefined, kept.digest]);
});

test("a cache goes whole with its BuildConfig, but not while one of its tags is held", async () => {
  const { registry, cache, trim, pull, events, caches } = await withCache();
  const step = image(["step"]);
  await registry.push(cache, step, "step");
  await registry.hold("pod", { repository: cache, tag: "step" });
  await registry.store.write((tx) => buildConfigs.remove(tx, CONFIG));
  await trim();
  expect(await pull("step")).toBe(step.digest);

  await registry.hold("pod");
  await trim();
  expect([await events(), await caches(), registry.disk.size]).toEqual([[], [], 0]);
});
