import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";
import { messageOf } from "#core/support/errors";
import { backoff, pauseUnlessAborted } from "#core/support/wait";
import type { LogFile } from "./log-file.ts";
import type { PartSpec, PartState } from "./protocol.ts";
import { type ListeningSocket, openListener } from "./sockets.ts";

/** A part that ran this long was working, so its next restart is prompt. */
const STEADY_MS = 15_000;
const STOP_TIMEOUT_MS = 5000;

/** Keeps one program running, in a process group of its own, from construction until `stop`. */
export class SupervisedProcess {
  readonly #spec: PartSpec;
  readonly #log: LogFile;
  readonly #onLine: ((line: string) => void) | undefined;
  readonly #stopping = new AbortController();
  readonly #ended: Promise<void>;
  #pid: number | undefined;
  #restarts = 0;
  #quickExits = 0;
  #lastExit: string | undefined;

  /** With `onLine`, standard output goes there and not to the log. */
  constructor(spec: PartSpec, log: LogFile, onLine?: (line: string) => void) {
    this.#spec = spec;
    this.#log = log;
    this.#onLine = onLine;
    this.#ended = this.#keepRunning();
  }

  get state(): PartState {
    const { name } = this.#spec;
    return { name, pid: this.#pid, restarts: this.#restarts, quickExits: this.#quickExits, lastExit: this.#lastExit };
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#ended;
  }

  async #keepRunning(): Promise<void> {
    const { signal } = this.#stopping;
    while (!signal.aborted) {
      const startedAt = performance.now();
      const outcome = await this.#runOnce().catch((error: unknown) => `could not start: ${messageOf(error)}`);
      this.#log.note(outcome);
      this.#pid = undefined;
      this.#lastExit = outcome;
      this.#quickExits = performance.now() - startedAt < STEADY_MS ? this.#quickExits + 1 : 0;
      await pauseUnlessAborted(backoff(this.#quickExits, 100, 30_000), signal);
      this.#restarts++;
    }
  }

  async #runOnce(): Promise<string> {
    const child = await this.#spawn();
    const exited = once(child, "exit");
    const { signal } = this.#stopping;
    this.#pid = child.pid;
    await once(child, "exit", { signal }).catch(() => this.#log.note("stopping"));
    // The process that was started may be a wrapper, so it is the whole group that has to end.
    if (child.pid) await endGroup(child.pid, signal.aborted ? (this.#spec.stopTimeoutMs ?? STOP_TIMEOUT_MS) : 0);
    const [code, killedBy] = await exited;
    return killedBy ? `was killed by ${killedBy}` : `exited with ${code}`;
  }

  async #spawn(): Promise<ChildProcess> {
    const { command, cwd = "/", env, descriptors = [] } = this.#spec;
    const [file = "", ...args] = command;
    const listeners: ListeningSocket[] = [];
    try {
      const passed: number[] = [];
      for (const wanted of descriptors) {
        const listener = typeof wanted === "number" ? undefined : await openListener(wanted);
        if (listener) listeners.push(listener);
        passed.push(listener?.descriptor ?? Number(wanted));
      }
      this.#log.note("starting");
      const child = spawn(file, args, {
        cwd,
        env: { ...process.env, ...env },
        stdio: ["ignore", "pipe", "pipe", ...passed],
        detached: true,
      });
      const toLog = (chunk: Buffer) => this.#log.write(chunk);
      child.stderr?.on("data", toLog);
      if (this.#onLine && child.stdout) createInterface({ input: child.stdout }).on("line", this.#onLine);
      else child.stdout?.on("data", toLog);
      // Without a pid the spawn has failed, and this throws the reason.
      if (child.pid === undefined) await once(child, "spawn");
      return child;
    } finally {
      for (const listener of listeners) listener.close();
    }
  }
}

async function endGroup(group: number, graceMs: number): Promise<void> {
  const deadline = performance.now() + graceMs;
  signalGroup(group, "SIGTERM");
  while (performance.now() < deadline && signalGroup(group, 0)) await pause(20);
  signalGroup(group, "SIGKILL");
}

/** Whether the group had a process to receive the signal. */
function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}
