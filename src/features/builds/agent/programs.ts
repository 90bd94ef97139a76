import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { Failure } from "#core/support/errors";
import { lineBatchesOf } from "#core/support/lines";
import type { BuildLog } from "./log.ts";

/** How `runLogged` runs a program. */
export interface RunLoggedOptions {
  cwd?: string;
  /** With PATH, the program's whole environment: the pod's own has secrets in it. */
  env?: Record<string, string | undefined>;
  /** Gives the standard output as the result, instead of logging it. */
  capture?: boolean;
  timeoutMs?: number;
  /** Lines of standard error that are not logged. */
  noise?: RegExp;
}

const MAX_LINE = 1 << 20;
const KEPT_LINES = 5;

/** Runs a program with no shell, and logs what it prints. A failure quotes the end of its standard error. */
export async function runLogged(
  log: BuildLog,
  file: string,
  args: string[],
  options: RunLoggedOptions = {},
): Promise<string> {
  const { cwd, timeoutMs: timeout } = options;
  const env = { PATH: process.env.PATH, ...options.env };
  const child = spawn(file, args, { cwd, env, timeout, stdio: ["ignore", "pipe", "pipe"] });
  const [[code, signal], output, errorLines] = await Promise.all([
    once(child, "close"),
    options.capture ? text(child.stdout) : relay(child.stdout, log).then(() => ""),
    relay(child.stderr, log, options.noise),
  ]);
  if (code === 0) return output.trim();
  if (child.killed) throw new Failure(`${file} took too long`);
  const lastError = errorLines.findLast((line) => line.startsWith("Error: "))?.slice("Error: ".length);
  throw new Failure(lastError ?? (errorLines.join(" ") || `${file} ended with ${signal ?? `exit code ${code}`}`));
}

/** Logs whole lines, so that no secret is split, and gives the last few. */
async function relay(stream: Readable, log: BuildLog, noise?: RegExp): Promise<string[]> {
  let last: string[] = [];
  for await (const printed of lineBatchesOf(stream.setEncoding("utf8"), { flushAt: MAX_LINE })) {
    const lines = printed.filter((line) => !noise?.test(line));
    if (lines.length > 0) log.say(lines.join("\n"));
    last = [...last, ...lines.filter((line) => line.trim())].slice(-KEPT_LINES);
  }
  return last;
}
