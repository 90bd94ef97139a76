import { SECOND } from "#core/support/duration";

const PROBE_EVERY_MS = SECOND / 2;
const LONGEST_GAP_MS = 5 * SECOND;

/**
 * Tracks since when the cluster has been reachable. Caches look current through an outage, so this probes the cluster,
 * though only while `since` is being called. A restart or a suspended machine counts as an outage too.
 */
export class Reachability {
  readonly #probe: () => Promise<unknown>;
  readonly #now: () => number;
  #since = 0;
  #answeredAt = Number.NEGATIVE_INFINITY;
  #isProbing = false;

  constructor(probe: () => Promise<unknown>, now: () => number) {
    this.#probe = probe;
    this.#now = now;
  }

  since(): number {
    const silence = this.#now() - this.#answeredAt;
    if (silence >= PROBE_EVERY_MS && !this.#isProbing) void this.#renew();
    return silence > LONGEST_GAP_MS ? this.#now() : this.#since;
  }

  async #renew(): Promise<void> {
    this.#isProbing = true;
    try {
      await this.#probe();
      if (this.#now() - this.#answeredAt > LONGEST_GAP_MS) this.#since = this.#now();
      this.#answeredAt = this.#now();
    } catch {
      this.#answeredAt = Number.NEGATIVE_INFINITY;
    } finally {
      this.#isProbing = false;
    }
  }
}
