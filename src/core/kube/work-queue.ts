import { formatKey, type ObjectKey, parseKey } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import type { Log } from "#core/support/log";
import { backoff } from "#core/support/wait";

/** When a key is to run again by itself, and for how long it rests first, however often it is added. */
export interface ReconcileResult {
  againInMs?: number;
  restMs?: number;
}

/** Closes the gap for one object, from its current state. */
export type Reconcile = (key: ObjectKey) => Promise<ReconcileResult | undefined>;

/** A queue runs `concurrency` keys at once, 4 by default, and starts none after the signal aborts. */
export interface WorkQueueOptions {
  name: string;
  log: Log;
  signal: AbortSignal;
  concurrency?: number;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

/** Runs a reconciler for each key that was added: never twice at once for a key, and again after a failure. */
export class WorkQueue {
  /** How many runs have failed, and how many of those for more than a lost race. */
  retries = 0;
  errors = 0;
  readonly #reconcile: Reconcile;
  readonly #options: WorkQueueOptions;
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  readonly #resting = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, NodeJS.Timeout>();

  constructor(reconcile: Reconcile, options: WorkQueueOptions) {
    this.#reconcile = reconcile;
    this.#options = options;
  }

  get name(): string {
    return this.#options.name;
  }

  get depth(): number {
    return this.#waiting.size;
  }

  add(key: ObjectKey): void {
    this.#waiting.add(formatKey(key));
    queueMicrotask(() => this.#dispatch());
  }

  #dispatch(): void {
    const { concurrency = 4, signal } = this.#options;
    for (const key of this.#waiting) {
      if (signal.aborted || this.#running.size >= concurrency) return;
      if (this.#running.has(key) || this.#resting.has(key)) continue;
      this.#waiting.delete(key);
      this.#running.add(key);
      void this.#run(key);
    }
  }

  #rest(key: string, ms: number): void {
    this.#resting.add(key);
    setTimeout(() => this.#resting.delete(key) && this.#dispatch(), ms).unref();
  }

  async #run(key: string): Promise<void> {
    const { name, log, signal } = this.#options;
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    let againInMs: number | undefined;
    try {
      const result = await this.#reconcile(parseKey(key));
      againInMs = result?.againInMs;
      if (result?.restMs) this.#rest(key, result.restMs);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      againInMs = backoff(failures, 20, 15_000);
      // Losing a race with another writer is routine.
      const routine = signal.aborted || (failures < 5 && hasReason(error, "Conflict", "AlreadyExists", "NotFound"));
      this.retries++;
      if (!routine) this.errors++;
      log[routine ? "debug" : "warn"]({ controller: name, key }, `will try again: ${messageOf(error)}`);
    }
    if (againInMs !== undefined) {
      this.#timers.set(key, setTimeout(() => this.add(parseKey(key)), Math.min(againInMs, MAX_TIMER_MS)).unref());
    }
    this.#running.delete(key);
    // Through the event loop, so that a long queue of work on the store cannot starve requests.
    setImmediate(() => this.#dispatch());
  }
}
