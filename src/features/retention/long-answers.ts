import { randomUUID } from "node:crypto";
import { type Status, StatusError } from "#core/kinds/status";
import { Note } from "#core/store/notes";
import { MINUTE, SECOND } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { untilAborted, withTimeout } from "#core/support/wait";
import { toStatusError } from "#runtime/api/errors";
import type { User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";

/** The answer is not ready: ask again with this as `spec.resume`. */
export interface Pending {
  pending: string;
}

interface Work {
  user: string;
  answer: Promise<object>;
  /** Set once the other replicas are being told of it. */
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
export class LongAnswers {
  readonly #context: Pick<Context, "store" | "log" | "signal">;
  readonly #patienceMs: number;
  readonly #running = new Map<string, Work>();

  constructor(context: Pick<Context, "store" | "log" | "signal">, patienceMs = 45 * SECOND) {
    this.#context = context;
    this.#patienceMs = patienceMs;
  }

  /** Starts the work, or with `resume` goes on waiting for what this user started before. */
  async answer(user: User, resume: string | undefined, start: () => Promise<object>): Promise<object | Pending> {
    const { store, signal } = this.#context;
    const id = resume ?? this.#start(user, start());
    const work = this.#running.get(id);
    if (work ? work.user !== user.name : !store.isShared) throw forgotten();
    const result = await withTimeout(signal, this.#patienceMs, (patience) =>
      work ? this.#awaitOwn(id, work, patience) : this.#awaitAnothers(id, user, patience),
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

  #awaitOwn(id: string, { answer }: Work, patience: AbortSignal): Promise<object | undefined> {
    return Promise.race([answer.finally(() => patience.aborted || this.#running.delete(id)), untilAborted(patience)]);
  }

  async #awaitAnothers(id: string, user: User, patience: AbortSignal): Promise<object | undefined> {
    const { store } = this.#context;
    const isOver = ({ result, failure, at }: Progress) =>
      Boolean(result ?? failure) || store.now() - at > GIVEN_UP_AFTER_MS;
    if ((await progressOf(id).read(store.db))?.user !== user.name) throw forgotten();
    const progress = await progressOf(id).awaited(store, isOver, patience);
    if (progress?.failure) throw StatusError.fromReply(progress.failure.code, progress.failure, "the work failed");
    if (!progress || (isOver(progress) && !progress.result)) throw forgotten();
    return progress.result;
  }

  /** Resolves once the other replicas can know of the work, and goes on telling them until they have its outcome. */
  async #share(id: string, work: Work): Promise<void> {
    const { store, log, signal } = this.#context;
    const told = new AbortController();
    let outcome: Pick<Progress, "result" | "failure"> | undefined;
    const tell = async () => {
      const telling = outcome;
      await store.write((tx) => progressOf(id).write(tx, { user: work.user, at: tx.now, ...telling }, KEPT_MS));
      if (telling) told.abort();
    };
    await tell();
    work.isShared = true;
    const until = { log, signal: AbortSignal.any([signal, told.signal]) };
    void periodically(until, "telling of a long request", HEARTBEAT_MS, tell);
    void work.answer
      .then(
        (result) => ({ result }),
        (error: unknown) => ({ failure: toStatusError(error).toStatus() }),
      )
      .then((ended) => {
        outcome = ended;
        // If this fails, the next heartbeat tells.
        return tell().catch(() => undefined);
      });
  }
}
