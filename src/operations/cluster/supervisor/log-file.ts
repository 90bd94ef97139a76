import { appendFileSync, renameSync, statSync } from "node:fs";

/** Starts the lines that the supervisor itself writes to a part's log. */
export const NOTE_PREFIX = "--- ";

/** A log that keeps its newest `limit` bytes or so, and as many before them in `{path}.1`. */
export class LogFile {
  readonly #path: string;
  readonly #limit: number;
  #size: number;

  constructor(path: string, limit = 8 * 1024 * 1024) {
    this.#path = path;
    this.#limit = limit;
    this.#size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  }

  /** Gives whether all of it was written. */
  write(output: Buffer | string): boolean {
    try {
      if (this.#size >= this.#limit) {
        this.#size = 0;
        renameSync(this.#path, `${this.#path}.1`);
      }
      appendFileSync(this.#path, output, { mode: 0o600 });
      this.#size += output.length;
      return true;
    } catch {
      // On a full disk the lines are dropped, so that the supervisor, and with it the cluster, keeps running.
      return false;
    }
  }

  note(text: string): void {
    this.write(`${NOTE_PREFIX}${new Date().toISOString()} ${text}\n`);
  }
}
