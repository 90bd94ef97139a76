import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import type { User } from "../api/authority.ts";
import { StatusError } from "../kube/status.ts";
import { MINUTE, SECOND } from "../support/duration.ts";

/** The answer is not ready: ask again with this as `spec.resume`. */
export interface Pending {
  pending: string;
}

const KEPT_MS = 5 * MINUTE;

/** kube-apiserver cuts a request off after a minute, so work that takes longer goes on between requests. */
export class LongAnswers {
  readonly #patienceMs: number;
  readonly #running = new Map<string, { user: string; answer: Promise<object> }>();

  constructor(patienceMs = 45 * SECOND) {
    this.#patienceMs = patienceMs;
  }

  /** Starts the work, or with `resume` goes on waiting for what this user started before. */
  async answer(user: User, resume: string | undefined, start: () => Promise<object>): Promise<object | Pending> {
    const id = resume ?? this.#start(user, start());
    const running = this.#running.get(id);
    if (running?.user !== user.name)
      throw new StatusError("Expired", "the server has restarted or forgotten this request; run it again to finish it");
    const waiting = new AbortController();
    const pending = pause<Pending>(this.#patienceMs, { pending: id }, { signal: waiting.signal });
    try {
      return await Promise.race([
        running.answer.finally(() => waiting.signal.aborted || this.#running.delete(id)),
        pending,
      ]);
    } finally {
      waiting.abort();
    }
  }

  #start(user: User, answer: Promise<object>): string {
    const id = randomUUID();
    this.#running.set(id, { user: user.name, answer });
    const forget = () => void setTimeout(() => this.#running.delete(id), KEPT_MS).unref();
    answer.then(forget, forget);
    return id;
  }
}
