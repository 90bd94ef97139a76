import { expect, test } from "vitest";
import { putImported } from "#core/images/imports";
import { parseManifest } from "#core/images/manifest";
import { countWanted } from "#core/images/remote";
import { image } from "#core/images/testing/content";
import { bareContext } from "#services/holds/testing/bare-context";
import { ImportBudget } from "./import-budget.ts";

test.for([
  [8000, 2],
  [2000, 0],
  [Number.POSITIVE_INFINITY, 3],
])("with %d bytes free, %d imports of 2 kB are completed, also after a restart", async ([free, count]) => {
  const { context, repository } = await bareContext();
  const { store } = context;
  const images = ["a", "b", "c"].map((letter) => image([letter.repeat(1000)]));
  const freeBytes = async () => free;
  const imported = images.map((one) => ({ ...one, manifest: parseManifest(one.bytes, one.mediaType) }));
  const origin = { origin: "vendor.example.test/app", insecure: false, importer: repository };
  await store.write((tx) => putImported(tx, repository, imported, origin));

  for (const budget of [new ImportBudget(store, { freeBytes }), new ImportBudget(store, { freeBytes })]) {
    await Promise.all(images.map(({ digest }) => budget.complete(repository, digest)));
    expect((await countWanted(store.db)).all).toBe(count);
  }
});
