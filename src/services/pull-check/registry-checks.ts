import type { ImageReference } from "#core/images/reference";
import { Memo } from "#core/support/memo";
import { locate } from "#runtime/registry-client/client";
import type { RegistryLogin } from "#runtime/registry-client/pull-secrets";
import type { ImageFault } from "./image-fault.ts";
import { type ImageQuery, loginsFor } from "./outside-registry.ts";

/** Asks an image's registry. A registry's error is a result, not a rejection. */
export type AskRegistry = (query: ImageQuery, signal: AbortSignal) => Promise<ImageFault | undefined>;

const MAX_FAILURES_IN_A_ROW = 4;

/** The queries of one check. Each is made once, and a registry that keeps failing or throttling is left alone. */
export class RegistryChecks {
  readonly #ask: AskRegistry;
  readonly #signal: AbortSignal;
  readonly #answers = new Memo();
  readonly #breakers = new Map<string, CircuitBreaker>();

  constructor(ask: AskRegistry, signal: AbortSignal) {
    this.#ask = ask;
    this.#signal = signal;
  }

  check(query: ImageQuery): Promise<ImageFault | undefined> {
    const logins = loginsFor(query.secrets, query.image);
    return this.#answers.once([pulledName(query.image), query.platforms, logins], () => this.#check(query, logins));
  }

  async #check(query: ImageQuery, logins: RegistryLogin[]): Promise<ImageFault | undefined> {
    const { registry } = locate(query.image);
    // An outage is the same for all, but each account has a rate limit of its own.
    const outage = this.#breakerFor("registry-unreachable", registry);
    const limit = this.#breakerFor("rate-limited", registry, ...logins.map(({ username }) => username));
    const known = outage.fault ?? limit.fault;
    if (known) return known;

    const answer = await this.#ask(query, AbortSignal.any([this.#signal, outage.signal]));
    if (outage.fault && answer?.cause === outage.fault.cause) return outage.fault;
    for (const breaker of [outage, limit]) breaker.record(answer);
    return answer;
  }

  #breakerFor(cause: ImageFault["cause"], ...scope: string[]): CircuitBreaker {
    const key = JSON.stringify([cause, scope]);
    const breaker = this.#breakers.get(key) ?? new CircuitBreaker(cause);
    this.#breakers.set(key, breaker);
    return breaker;
  }
}

/** Opens for good once one cause has come several times in a row. */
class CircuitBreaker {
  /** Set once it is open. */
  fault: ImageFault | undefined;
  readonly #cause: ImageFault["cause"];
  readonly #opened = new AbortController();
  readonly signal = this.#opened.signal;
  #inARow = 0;

  constructor(cause: ImageFault["cause"]) {
    this.#cause = cause;
  }

  record(fault: ImageFault | undefined): void {
    this.#inARow = fault?.cause === this.#cause ? this.#inARow + 1 : 0;
    if (!fault || this.#inARow < MAX_FAILURES_IN_A_ROW) return;
    const summary = `the check gave up on its registry after ${MAX_FAILURES_IN_A_ROW} images in a row; the last: ${fault.summary}`;
    this.fault ??= { cause: fault.cause, summary };
    this.#opened.abort();
  }
}

/** One spelling for all the names that make a node pull the same thing. */
export function pulledName(image: ImageReference): string {
  const { registry, repository } = locate(image);
  return `${registry}/${repository}${image.digest ? `@${image.digest}` : `:${image.tag ?? "latest"}`}`;
}
