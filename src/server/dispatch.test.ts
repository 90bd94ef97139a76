import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { StoreUnavailable } from "#core/store/engine";
import { dispatcher } from "./dispatch.ts";

test.each([
  ["a store that is away", new StoreUnavailable("PostgreSQL cannot be reached: db.internal"), 503, 0],
  ["a bug", new Error("db.internal"), 500, 1],
])("the console's call that meets %s gets the API's code, and no details", async (_, error, code, logged) => {
  const log = { error: vi.fn() };
  const handlers = { console: () => Promise.reject(error), exact: new Map() };
  const server = createServer(dispatcher(handlers, { store: { isShared: false }, log }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());

  const reply = await fetch(`http://127.0.0.1:${server.address().port}/console/session`);
  expect(reply.status).toBe(code);
  expect(await reply.text()).not.toContain("db.internal");
  expect(log.error).toHaveBeenCalledTimes(logged);
});
