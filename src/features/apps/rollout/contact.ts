import { SECOND } from "#core/support/duration";

const ASK_EVERY_MS = SECOND / 2;
const LONGEST_GAP_MS = 5 * SECOND;

/**
 * Knows since when the cluster has been answering this server. Caches go on looking current through an outage, so it
 * asks, though only while somebody wants to know. A restart or a suspended machine shows as a gap too.
 */
export class Contact {
  readonly #ask: () => Promise<unknown>;
  readonly #now: () => number;
  #since = 0;
  #answeredAt = Number.NEGATIVE_INFINITY;
  #isAsking = false;

  constructor(ask: () => Promise<unknown>, now: () => number) {
    this.#ask = ask;
    this.#now = now;
  }

  since(): number {
    const silence = this.#now() - this.#answeredAt;
    if (silence >= ASK_EVERY_MS && !this.#isAsking) void this.#renew();
    return silence > LONGEST_GAP_MS ? this.#now() : this.#since;
  }

  async #renew(): Promise<void> {
    this.#isAsking = true;
    try {
      await this.#ask();
      if (this.#now() - this.#answeredAt > LONGEST_GAP_MS) this.#since = this.#now();
      this.#answeredAt = this.#now();
    } catch {
      this.#answeredAt = Number.NEGATIVE_INFINITY;
    } finally {
      this.#isAsking = false;
    }
  }
}
