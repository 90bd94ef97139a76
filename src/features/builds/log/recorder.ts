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
import { appendToLog, endOf, lastPieces, linesIn, parseLine } from "./stored.ts";

export const MAX_LINE = 16 * 1024;
const PIECE_SIZE = 64 * 1024;
/** Lines that come within this time share a write. */
const BATCH_MS = 100;
const CATCH_UP_MS = 10 * SECOND;
const TIMED = /^\d{4}-\d\d-\d\dT\S+ /;

/** Copies the logs of running builds into the store as they are written, so that a lost pod takes none with it. */
export class LogRecorder {
  readonly #context: { store: Store; log: Log; signal: AbortSignal };
  readonly #kube: Pick<KubeClient, "stream">;
  readonly #following = new Map<string | undefined, { stop: AbortController; done: Promise<void> }>();

  constructor(context: { store: Store; log: Log; signal: AbortSignal }, kube: Pick<KubeClient, "stream">) {
    this.#context = context;
    this.#kube = kube;
    context.signal.addEventListener("abort", () => {
      for (const { stop } of this.#following.values()) stop.abort();
    });
  }

  follow(build: Build): void {
    if (this.#following.has(build.metadata?.uid) || this.#context.signal.aborted) return;
    const stop = new AbortController();
    this.#following.set(build.metadata?.uid, { stop, done: this.#keepCopying(build, stop.signal) });
  }

  async stop({ metadata }: Build): Promise<void> {
    const following = this.#following.get(metadata?.uid);
    following?.stop.abort();
    await following?.done;
  }

  /** Stops following, and copies what is left. It throws if the pod's log cannot be read. */
  async catchUp(build: Build): Promise<void> {
    await this.stop(build);
    await this.#copy(build, false, AbortSignal.timeout(CATCH_UP_MS));
  }

  async #keepCopying(build: Build, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        if (!(await isStored(this.#context.store.db, build))) break;
        await this.#copy(build, true, signal);
      } catch (error) {
        if (!signal.aborted) this.#context.log.debug(keyOf(build), `cannot follow the log: ${messageOf(error)}`);
      }
      await pauseUnlessAborted(SECOND, signal);
    }
    this.#following.delete(build.metadata?.uid);
  }

  async #copy(build: Build, follow: boolean, signal: AbortSignal): Promise<void> {
    const { store } = this.#context;
    const [last] = await lastPieces(store.db, build, 1);
    let storedUpTo = last && linesIn(last).at(-1)?.time;
    const path = pathOf(Pods, { ...keyOf(build), name: podNameOf(build) }, "log");
    const query = { container: BUILD_CONTAINER, timestamps: true, follow, sinceTime: storedUpTo };
    const lines = linesOf(await this.#kube.stream(path, { query, signal }), { truncateAt: MAX_LINE });

    const writer = new PieceWriter(store, build, endOf(last));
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
}

/** Gathers lines into pieces. After a failed write it writes nothing more, so the log has no holes. */
class PieceWriter {
  readonly #store: Store;
  readonly #build: Build;
  #end: Promise<number>;
  #lines: string[] = [];
  #size = 0;
  #timer: NodeJS.Timeout | undefined;
  #hasFailed = false;

  constructor(store: Store, build: Build, end: number) {
    this.#store = store;
    this.#build = build;
    this.#end = Promise.resolve(end);
  }

  async add(line: string): Promise<void> {
    this.#lines.push(line);
    this.#size += line.length;
    if (this.#size >= PIECE_SIZE || this.#hasFailed) return this.flush();
    this.#timer ??= setTimeout(() => this.flush().catch(() => (this.#hasFailed = true)), BATCH_MS);
  }

  async flush(): Promise<void> {
    const lines = this.#lines.splice(0);
    clearTimeout(this.#timer);
    [this.#timer, this.#size] = [undefined, 0];
    if (lines.length > 0) this.#end = this.#end.then((start) => this.#write(start, lines));
    await this.#end;
  }

  #write(start: number, lines: string[]): Promise<number> {
    const build = this.#build;
    // What a crash of the machine loses is read from the pod again.
    const append = async (tx: Tx) => ((await isStored(tx.db, build)) ? appendToLog(tx, build, start, lines) : start);
    return this.#store.write(append, { durable: false });
  }
}

async function isStored(db: Db, build: Build): Promise<boolean> {
  return (await buildTable.get(db, keyOf(build)))?.metadata?.uid === build.metadata?.uid;
}
