import { expect, onTestFinished, test, vi } from "vitest";
import { SharedInformers } from "#core/kube/informer";
import { FEED_LENGTH, ObjectTable } from "#core/store/objects";
import { openTestStore } from "#core/store/testing/test-store";
import { followChanges, tableListWatch } from "./change-feed.ts";

const [quiet, busy] = [new ObjectTable("quiet"), new ObjectTable("busy")];
const never = new AbortController().signal;

async function churn(store, times) {
  await store.write(async (tx) => {
    for (let count = 0; count < times; count++) await busy.put(tx, { metadata: { name: "busy" } });
  });
}

test("a watch that has fallen out of the feed is told so", async () => {
  const store = await openTestStore();
  await churn(store, FEED_LENGTH + 500);
  await expect(followChanges(store, quiet, 1, () => true, never).next()).rejects.toMatchObject({ code: 410 });
});

test("a quiet watch gets a bookmark while others write", async () => {
  const store = await openTestStore();
  const next = followChanges(store, quiet, 1, () => true, never).next();
  await churn(store, FEED_LENGTH / 10);
  const resourceVersion = String(FEED_LENGTH / 10 + 1);
  expect((await next).value).toEqual({ type: "BOOKMARK", object: { metadata: { resourceVersion } } });
});

test("a controller hears of what was deleted while the store could not be read", async () => {
  const store = await openTestStore();
  await churn(store, 1);
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  vi.spyOn(store, "read").mockImplementationOnce(async () => {
    await store.write((tx) => busy.remove(tx, { name: "busy" }));
    throw new Error("the database is away");
  });
  const heard = [];
  new SharedInformers({ warn() {} }, stop.signal)
    .get(tableListWatch(store, busy))
    .onChange((_, gone) => heard.push(gone));
  await expect.poll(() => heard, { timeout: 20_000 }).toEqual([false, true]);
});
