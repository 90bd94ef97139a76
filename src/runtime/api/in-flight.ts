import { StatusError } from "#core/kinds/status";
import { isMaster, type User } from "#runtime/auth/authority";
import { flowOf, isSystemUser } from "#runtime/auth/flows";

/** How many a replica serves at a time. The totals leave some of the listener's connections for the system. */
export const IN_FLIGHT_LIMITS = {
  requests: { each: 400, total: 1000 },
  watches: { each: 1000, total: 4000 },
  "registry requests": { each: 400, total: 1000 },
  downloads: { each: 1000, total: 2000 },
  "console calls": { each: 400, total: 1000 },
  "console pages": { each: 100, total: 1000 },
};

/** A user may have this many even when the total is reached, so that a few cannot lock out the rest. */
export const GUARANTEED = 50;
const RETRY_AFTER_SECONDS = 1;

/** Counts what each user has in flight of one kind, and refuses more than their share. The system is never refused. */
export class InFlight {
  readonly kind: keyof typeof IN_FLIGHT_LIMITS;
  total = 0;
  refused = 0;
  readonly #byFlow = new Map<string, number>();

  constructor(kind: keyof typeof IN_FLIGHT_LIMITS) {
    this.kind = kind;
  }

  /** Counts `work` until it ends, whether or not its caller still waits. Past the limit it throws TooManyRequests. */
  async run<T>(user: User, work: () => Promise<T>, flow = flowOf(user)): Promise<T> {
    if (isSystemUser(user)) return work();
    const { each, total } = IN_FLIGHT_LIMITS[this.kind];
    const own = this.#byFlow.get(flow) ?? 0;
    if (own >= each) this.#refuse(`${flow} has ${own} ${this.kind} in flight, which is the limit`);
    if (own >= GUARANTEED && this.total >= total && !isMaster(user)) {
      this.#refuse(`the server has too many ${this.kind} in flight, and ${flow} has ${own} of them`);
    }
    this.#count(flow, 1);
    try {
      return await work();
    } finally {
      this.#count(flow, -1);
    }
  }

  #count(flow: string, change: number): void {
    this.total += change;
    const own = (this.#byFlow.get(flow) ?? 0) + change;
    if (own > 0) this.#byFlow.set(flow, own);
    else this.#byFlow.delete(flow);
  }

  #refuse(why: string): never {
    this.refused++;
    throw new StatusError("TooManyRequests", `${why}; try again later`, { retryAfterSeconds: RETRY_AFTER_SECONDS });
  }
}
