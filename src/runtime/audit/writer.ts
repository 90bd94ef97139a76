import { Counter, type Registry as Metrics } from "prom-client";
import type { Store, Tx } from "#core/store/store";
import { SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { KeyedMutex } from "#core/support/keyed-mutex";
import type { Log } from "#core/support/log";
import { pauseUnlessAborted } from "#core/support/wait";
import type { AuditEvent } from "./event.ts";
import { SHARES, type Share, shareOf } from "./policy.ts";
import { insertEvents, trimEvents } from "./table.ts";

/** For each share, while the store takes no writes. */
export const MAX_WAITING = 5000;
const BATCH_SIZE = 200;
/** The events of a busy server share their commits. */
const BATCH_MS = 100;
const RETRY_MS = 2 * SECOND;
/** The log is trimmed each time that it has grown by this part of its size. */
const TRIM_AFTER = 1 / 32;

export interface WriterDependencies {
  store: Store;
  log: Log;
  metrics: Metrics;
  signal: AbortSignal;
}

/** Stores events in the background, so that no request waits for the log or fails with it. */
export class AuditWriter {
  readonly #dependencies: WriterDependencies;
  readonly #maxBytes: number;
  readonly #waiting: Record<Share, AuditEvent[]> = { people: [], others: [] };
  readonly #mutex = new KeyedMutex();
  readonly #dropped: Counter;
  #untrimmedBytes = Number.POSITIVE_INFINITY;
  #isWriting = false;

  constructor(dependencies: WriterDependencies, maxBytes: number) {
    this.#dependencies = dependencies;
    this.#maxBytes = maxBytes;
    this.#dropped = new Counter({
      name: "berth_audit_dropped_total",
      help: "Audit events that were lost, since too many waited for the store.",
      registers: [dependencies.metrics],
    });
  }

  add(event: AuditEvent): void {
    const waiting = this.#waiting[shareOf(event.user.username)];
    if (waiting.length < MAX_WAITING) waiting.push(event);
    else this.#dropped.inc();
    if (!this.#isWriting) void this.#keepWriting();
  }

  /** Stores all that waits now. */
  flush(): Promise<void> {
    return this.#mutex.run("flush", async () => {
      for (const waiting of SHARES.map((share) => this.#waiting[share])) {
        for (let left = waiting.length; left > 0; left -= BATCH_SIZE) {
          const batch = waiting.slice(0, BATCH_SIZE);
          await this.write(batch);
          waiting.splice(0, batch.length);
        }
      }
    });
  }

  /** Stores events, in one transaction with whatever `also` writes. */
  async write(events: AuditEvent[], also?: (tx: Tx) => Promise<void>): Promise<void> {
    const { store, log } = this.#dependencies;
    const insert = async (tx: Tx) => {
      await also?.(tx);
      return insertEvents(tx, events);
    };
    const bytes = await store.write(insert, { durable: false });
    this.#untrimmedBytes += bytes;
    if (this.#untrimmedBytes < this.#maxBytes * TRIM_AFTER) return;
    this.#untrimmedBytes = 0;
    await this.#mutex
      .run("trim", () => trimEvents(store, this.#maxBytes * (1 - TRIM_AFTER)))
      .catch((error: unknown) => log.warn(`trimming the audit log failed: ${messageOf(error)}`));
  }

  async #keepWriting(): Promise<void> {
    const { log, signal } = this.#dependencies;
    this.#isWriting = true;
    let lastProblem: string | undefined;
    while (!signal.aborted && SHARES.some((share) => this.#waiting[share].length > 0)) {
      const problem = await this.flush().then(() => undefined, messageOf);
      if (problem && problem !== lastProblem) log.warn(`audit events wait in memory: ${problem}`);
      lastProblem = problem;
      await pauseUnlessAborted(problem ? RETRY_MS : BATCH_MS, signal);
    }
    this.#isWriting = false;
  }
}
