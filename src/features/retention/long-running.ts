import { randomUUID } from "node:crypto";
import { type Status, StatusError } from "#core/kinds/status";
import { Note } from "#core/store/notes";
import { MINUTE, SECOND } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { untilAborted, withTimeout } from "#core/support/wait";
import { toStatusError } from "#runtime/api/errors";
import type { User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";

interface Work {
  user: string;
  answer: Promise<object>;
  /** Set once its progress is published for the other replicas. */
  isShared?: boolean;
}

/** What the other replicas know of work that outlasted its first request. */
interface Progress {
  user: string;
  /** When the replica that does the work was last heard of. */
  at: number;
  result?: object;
  failure?: Status;
}

const KEPT_MS = 5 * MINUTE;
const HEARTBEAT_MS = 10 * SECOND;
const GIVEN_UP_AFTER_MS = 3 * HEARTBEAT_MS;

const progressOf = (id: string) => new Note<Progress>(`answer ${id}`);
const forgotten = () =>
  new StatusError("Expired", "the server has restarted or forgotten this request; run it again to finish it");

/**
 * kube-apiserver cuts a request off after a minute, so work that takes longer goes on between requests. It stays with
 * the replica that began it, and any other can wait for it.
 */
export class LongRunningOperations {
  readonly #context: Pick<Context, "store" | "log" | "signal">;
  readonly #waitMs: number;
  readonly #running = new Map<string, Work>();

  constructor(context: Pick<Context, "store" | "log" | "signal">, waitMs = 45 * SECOND) {
    this.#context = context;
    this.#waitMs = waitMs;
  }

  /** Starts the work, or goes on waiting for it. An answer that is not ready is `{ pending }`, the next `resume`. */
  async answer(user: User, resume: string | undefined, start: () => Promise<object>): Promise<object> {
    const { store, signal } = this.#context;
    const id = resume ?? this.#start(user, start());
    const work = this.#running.get(id);
    if (work ? work.user !== user.name : !store.isShared) throw forgotten();
    const result = await withTimeout(signal, this.#waitMs, (timeout) =>
      work ? this.#awaitOwn(id, work, timeout) : this.#awaitOtherReplica(id, user, timeout),
    );
    if (result) return result;
    if (work && store.isShared && !work.isShared) await this.#share(id, work);
    return { pending: id };
  }

  #start(user: User, answer: Promise<object>): string {
    const id = randomUUID();
    this.#running.set(id, { user: user.name, answer });
    const forget = () => void setTimeout(() => this.#running.delete(id), KEPT_MS).unref();
    answer.then(forget, forget);
    return id;
  }

  #awaitOwn(id: string, { answer }: Work, timeout: AbortSignal): Promise<object | undefined> {
    return Promise.race([answer.finally(() => timeout.aborted || this.#running.delete(id)), untilAborted(timeout)]);
  }

  async #awaitOtherReplica(id: string, user: User, timeout: AbortSignal): Promise<object | undefined> {
    const { store } = this.#context;
    const isOver = ({ result, failure, at }: Progress) =>
      Boolean(result ?? failure) || store.now() - at > GIVEN_UP_AFTER_MS;
    if ((await progressOf(id).read(store.db))?.user !== user.name) throw forgotten();
    const progress = await progressOf(id).awaited(store, isOver, timeout);
    if (progress?.failure) throw StatusError.fromReply(progress.failure.code, progress.failure, "the work failed");
    if (!progress || (isOver(progress) && !progress.result)) throw forgotten();
    return progress.result;
  }

  /** Publishes the work's progress for the other replicas, and keeps doing so until its outcome is stored. */
  async #share(id: string, work: Work): Promise<void> {
    const { store, log, signal } = this.#context;
    const published = new AbortController();
    let outcome: Pick<Progress, "result" | "failure"> | undefined;
    const publish = async () => {
      const publishing = outcome;
      await store.write((tx) => progressOf(id).write(tx, { user: work.user, at: tx.now, ...publishing }, KEPT_MS));
      if (publishing) published.abort();
    };
    await publish();
    work.isShared = true;
    const until = { log, signal: AbortSignal.any([signal, published.signal]) };
    void periodically(until, "telling of a long request", HEARTBEAT_MS, publish);
    void work.answer
      .then(
        (result) => ({ result }),
        (error: unknown) => ({ failure: toStatusError(error).toStatus() }),
      )
      .then((ended) => {
        outcome = ended;
        // If this fails, the next heartbeat publishes the outcome.
        return publish().catch(() => undefined);
      });
  }
}
