import { Pods } from "#core/kinds/kubernetes";
import { keyOf, pathOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { linesOf } from "#core/support/lines";
import type { Log } from "#core/support/log";
import { pauseUnlessAborted } from "#core/support/wait";
import { podNameOf } from "../names.ts";
import { BUILD_CONTAINER } from "../pod/pod.ts";
import type { Build } from "../schema.ts";
import { buildTable } from "../tables.ts";
import { appendToLog, endOf, lastPiece, linesIn, parseLine } from "./stored.ts";

export const MAX_LINE = 16 * 1024;
const PIECE_SIZE = 64 * 1024;
/** Lines that come within this time share a write. */
const BATCH_MS = 100;
const CATCH_UP_MS = 10 * SECOND;
const TIMED = /^\d{4}-\d\d-\d\dT\S+ /;

/** Copies the logs of running builds into the store as they are written, so that a lost pod takes none with it. */
export function logRecorder(
  context: { store: Store; log: Log; signal: AbortSignal },
  kube: Pick<KubeClient, "stream">,
) {
  const { store, log } = context;
  const following = new Map<string | undefined, { controller: AbortController; done: Promise<void> }>();
  context.signal.addEventListener("abort", () => {
    for (const { controller } of following.values()) controller.abort();
  });

  function follow(build: Build): void {
    if (following.has(build.metadata?.uid) || context.signal.aborted) return;
    const controller = new AbortController();
    following.set(build.metadata?.uid, { controller, done: keepCopying(build, controller.signal) });
  }

  async function stop({ metadata }: Build): Promise<void> {
    const copying = following.get(metadata?.uid);
    copying?.controller.abort();
    await copying?.done;
  }

  /** Stops following, and copies what is left. It throws if the pod's log cannot be read. */
  async function catchUp(build: Build): Promise<void> {
    await stop(build);
    await copy(build, false, AbortSignal.timeout(CATCH_UP_MS));
  }

  async function keepCopying(build: Build, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        if (!(await isStored(store.db, build))) break;
        await copy(build, true, signal);
      } catch (error) {
        if (!signal.aborted) log.debug(keyOf(build), `cannot follow the log: ${messageOf(error)}`);
      }
      await pauseUnlessAborted(SECOND, signal);
    }
    following.delete(build.metadata?.uid);
  }

  async function copy(build: Build, follow: boolean, signal: AbortSignal): Promise<void> {
    const last = await lastPiece(store.db, build);
    let storedUpTo = last && linesIn(last).at(-1)?.time;
    const path = pathOf(Pods, { ...keyOf(build), name: podNameOf(build) }, "log");
    const query = { container: BUILD_CONTAINER, timestamps: true, follow, sinceTime: storedUpTo };
    const lines = linesOf(await kube.stream(path, { query, signal }), { truncateAt: MAX_LINE });

    const writer = pieceWriter(store, build, endOf(last));
    try {
      for await (const line of lines) {
        // A line with no time is the kubelet's own complaint. It also rounds sinceTime down to the second.
        if (!TIMED.test(line) || (storedUpTo && parseLine(line).time <= storedUpTo)) continue;
        storedUpTo = undefined;
        await writer.add(line);
      }
    } finally {
      await writer.flush();
    }
  }

  return { follow, stop, catchUp };
}

/** Gathers lines into pieces. After a failed write it writes nothing more, so the log has no holes. */
function pieceWriter(store: Store, build: Build, storedEnd: number) {
  const waiting: string[] = [];
  let end = Promise.resolve(storedEnd);
  let size = 0;
  let timer: NodeJS.Timeout | undefined;
  let hasFailed = false;

  async function add(line: string): Promise<void> {
    waiting.push(line);
    size += line.length;
    if (size >= PIECE_SIZE || hasFailed) return flush();
    timer ??= setTimeout(() => flush().catch(() => (hasFailed = true)), BATCH_MS);
  }

  async function flush(): Promise<void> {
    const lines = waiting.splice(0);
    clearTimeout(timer);
    [timer, size] = [undefined, 0];
    if (lines.length > 0) end = end.then((start) => write(start, lines));
    await end;
  }

  function write(start: number, lines: string[]): Promise<number> {
    // What a crash of the machine loses is read from the pod again.
    const append = async (tx: Tx) => ((await isStored(tx.db, build)) ? appendToLog(tx, build, start, lines) : start);
    return store.write(append, { durable: false });
  }

  return { add, flush };
}

async function isStored(db: Db, build: Build): Promise<boolean> {
  return (await buildTable.get(db, keyOf(build)))?.metadata?.uid === build.metadata?.uid;
}
