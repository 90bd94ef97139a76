// Loaded into a server with --import. At each SIGUSR2 it logs the main thread's processor time in the longest turn of
// the event loop, and in the longest write transaction, since the signal before. A busy machine changes neither much.
import { openSync, readSync } from "node:fs";
import { isMainThread } from "node:worker_threads";
import Database from "better-sqlite3";

if (isMainThread) {
  const [file, buffer] = [openSync("/proc/thread-self/schedstat"), Buffer.alloc(64)];
  const processorMs = () => Number.parseInt(buffer.toString("latin1", 0, readSync(file, buffer, 0, 64, 0)), 10) / 1e6;
  let longest = { step: 0, transaction: 0 };
  let lastTurn = processorMs();
  setInterval(() => {
    const now = processorMs();
    longest.step = Math.max(longest.step, now - lastTurn);
    lastTurn = now;
  }, 4).unref();

  // Each write has a savepoint. Berth's own modules are out of reach, in the server's bundle.
  const statement = Object.getPrototypeOf(new Database(":memory:").prepare("select 1"));
  const { run } = statement;
  let began = 0;
  statement.run = function (...values) {
    if (this.source.startsWith("savepoint")) began = processorMs();
    if (this.source.startsWith("release")) longest.transaction = Math.max(longest.transaction, processorMs() - began);
    return run.apply(this, values);
  };

  process.on("SIGUSR2", () => {
    console.error(JSON.stringify({ longest }));
    longest = { step: 0, transaction: 0 };
  });
}
