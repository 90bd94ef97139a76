import { appendFile, mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Registry as Metrics } from "prom-client";
import { expect, onTestFinished, test, vi } from "vitest";
import { openTestStore } from "#core/store/testing/test-store";
import { auditSpool } from "#operations/cluster/supervisor/audit-spool";
import { spoolPath } from "#runtime/audit/api-server-events";
import { AuditLog } from "#runtime/audit/audit-log";
import { printedEvent } from "#runtime/audit/testing/events";
import { AuditWriter } from "#runtime/audit/writer";
import { createLogger } from "#runtime/config/logger";
import { searchEvents } from "./search.ts";
import { readSpools } from "./spool.ts";

const upTo = (count) => Array.from({ length: count }, (_, n) => n);

async function start() {
  const [folder, store] = [await mkdtemp(join(tmpdir(), "berth-spool-")), await openTestStore()];
  onTestFinished(() => store.close().then(() => rm(folder, { recursive: true })));
  const dependencies = { store, metrics: new Metrics(), log: createLogger("silent"), signal: AbortSignal.abort() };
  const audit = new AuditLog(new AuditWriter(dependencies, 2 ** 30), { ownGroups: [] });
  const spool = auditSpool(folder, 4000);
  const print = (n, username = "alice") =>
    spool(JSON.stringify(printedEvent(`DELETE /api/v1/nodes/${n}`, { user: { username } })));
  async function stored() {
    await readSpools(store, audit, folder);
    const { events } = await searchEvents(store.db, { user: "alice", limit: 1000 }, "test");
    return events.map(({ objectRef }) => Number(objectRef.name)).reverse();
  }
  return { folder, print, stored };
}

test("each event is stored once, across rotations", async () => {
  const { print, stored } = await start();
  for (const n of upTo(60)) {
    print(n);
    if (n % 7 === 0) expect(await stored()).toEqual(upTo(n + 1));
  }
  expect(await stored()).toEqual(upTo(60));
});

test("while Berth is down, service accounts push no person's event out", async () => {
  const { print, stored } = await start();
  print(0);
  for (const n of upTo(100)) print(n, "system:serviceaccount:shop:job");
  expect(await stored()).toEqual([0]);
});

test("events wait until they can be written, and a line that was cut short harms no other", async () => {
  const { folder, print, stored } = await start();
  const path = spoolPath(folder, "people");
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  try {
    await mkdir(path);
    print(0);
    print(1);
    await rm(path, { recursive: true });
    await appendFile(path, '{"kind":"Ev');
    vi.runOnlyPendingTimers();
  } finally {
    vi.useRealTimers();
  }
  expect(await stored()).toEqual([0, 1]);
});
