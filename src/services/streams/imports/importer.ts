import { setMaxListeners } from "node:events";
import { SECOND } from "#core/support/duration";
import type { Call } from "#runtime/api/resource";
import type { Config } from "#runtime/config/config";
import type { Context } from "#runtime/controller/context";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import { type ImportNames, type ImportPrincipal, type ImportSession, importSession } from "./session.ts";

/** How many images one import looks up at a time. */
export const IMPORT_CONCURRENCY = 4;
/** Kubernetes cuts off a call to an aggregated server after a minute. */
const CALL_TIMEOUT_MS = 45 * SECOND;

/** Runs each import in an ImportSession, whose lookups are aborted when the import ends or times out. */
export class Importer {
  readonly settings: Config["imports"];
  readonly #context: Context;
  readonly #outside: OutsideRegistries;
  readonly #names: ImportNames;

  constructor(context: Context, outside: OutsideRegistries, names: ImportNames, settings: Config["imports"]) {
    this.#context = context;
    this.#outside = outside;
    this.#names = names;
    this.settings = settings;
  }

  forCall<T>(
    { namespace = "", user, dryRun, signal }: Call,
    stream: string,
    work: (session: ImportSession) => Promise<T>,
  ): Promise<T> {
    return this.run({ project: namespace, stream, user, dryRun }, signal, CALL_TIMEOUT_MS, work);
  }

  /** Runs one import. Throws if `signal` aborts, so that a cancelled import is not recorded as failed. */
  async run<T>(
    principal: ImportPrincipal,
    signal: AbortSignal,
    timeoutMs: number,
    work: (session: ImportSession) => Promise<T>,
  ): Promise<T> {
    const deadline = new AbortController();
    setMaxListeners(0, deadline.signal);
    const end = () => deadline.abort();
    const timer = setTimeout(end, timeoutMs);
    signal.addEventListener("abort", end);
    try {
      const qualify = this.#names(principal);
      const result = await work(importSession(this.#context, this.#outside, principal, qualify, deadline.signal));
      signal.throwIfAborted();
      return result;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      end();
    }
  }
}
