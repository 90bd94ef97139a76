// Loaded into a server with --import. At each SIGUSR2 it logs the main thread's processor time in the longest turn of
// the event loop, and in the longest write transaction, since the signal before. A busy machine changes neither much.
import { openSync, readSync } from "node:fs";
import { isMainThread } from "node:worker_threads";
import { GroupCommit } from "#core/store/group-commit";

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

  const { write } = GroupCommit.prototype;
  GroupCommit.prototype.write = function (work, ...rest) {
    const timed = (db) => {
      const before = processorMs();
      return work(db).finally(() => {
        longest.transaction = Math.max(longest.transaction, processorMs() - before);
      });
    };
    return write.call(this, timed, ...rest);
  };

  process.on("SIGUSR2", () => {
    console.error(JSON.stringify({ longest }));
    longest = { step: 0, transaction: 0 };
  });
}
