import { Registry as Metrics } from "prom-client";
import { expect, onTestFinished, test, vi } from "vitest";
import { openTestStore } from "#core/store/testing/test-store";
import { sum } from "#core/support/collections";
import { noRoom } from "#core/support/errors";
import { createLogger } from "#runtime/config/logger";
import { fairLimit } from "./table.ts";
import { printedEvent } from "./testing/events.ts";
import { AuditWriter, MAX_WAITING } from "./writer.ts";

async function start(maxBytes) {
  const [store, metrics, stopping] = [await openTestStore(), new Metrics(), new AbortController()];
  const writer = new AuditWriter({ store, metrics, log: createLogger("silent"), signal: stopping.signal }, maxBytes);
  onTestFinished(async () => {
    stopping.abort();
    await writer.flush();
    await store.close();
  });
  function add(username, count) {
    for (let n = 0; n < count; n++) writer.add(printedEvent(`DELETE /api/v1/nodes/${n}`, { user: { username } }));
  }
  const rows = () => store.db.selectFrom("audit_events").selectAll().orderBy("id").execute();
  const namesOf = async (owner) =>
    (await rows()).filter((row) => row.owner === owner).map(({ body }) => Number(JSON.parse(body).objectRef.name));
  return { store, metrics, writer, add, rows, namesOf };
}

test("only the largest lose anything", () => {
  expect(fairLimit([10, 20], 100)).toBe(100);
  expect(fairLimit([500, 10, 70], 100)).toBe(45);
});

test("the log keeps to its size, and a flood pushes out only its own oldest events", async () => {
  const maxBytes = 256 * 1024;
  const { writer, add, rows, namesOf } = await start(maxBytes);
  add("alice", 100);
  add("system:serviceaccount:shop:deployer", 3);
  await writer.flush();
  for (let n = 0; n < 10; n++) add(`system:serviceaccount:noisy-${n}:job`, 50);
  add("system:anonymous", 500);
  add("mallory", 500);
  await writer.flush();

  expect(sum((await rows()).map(({ size }) => size))).toBeLessThanOrEqual(maxBytes);
  expect(await namesOf("alice")).toHaveLength(100);
  expect(await namesOf("system:serviceaccounts:shop")).toHaveLength(3);
  const flood = await namesOf("mallory");
  expect(flood.length).toBeGreaterThan(100);
  expect([flood[0], flood.at(-1)]).toEqual([500 - flood.length, 499]);
});

test("events wait while the disk is full, up to a limit for each share, and are then stored once", async () => {
  const { store, metrics, writer, add, namesOf } = await start(2 ** 30);
  const full = vi.spyOn(store, "write").mockRejectedValue(noRoom());
  add("system:anonymous", MAX_WAITING + 7);
  add("alice", 2);
  await expect(writer.flush()).rejects.toThrow();
  full.mockRestore();
  await writer.flush();
  expect(await namesOf("alice")).toEqual([0, 1]);
  expect(await namesOf("system:anonymous")).toHaveLength(MAX_WAITING);
  expect(await metrics.metrics()).toContain("berth_audit_dropped_total 7");
});
