import { readdir } from "node:fs/promises";
import { unlessMissing } from "#core/support/errors";
import { readIfPresent } from "#core/support/files";
import type { DataDirectory } from "#runtime/config/data-directory";
import { NOTE_PREFIX } from "./supervisor/log-file.ts";

const SUFFIX = ".log";

export function logPath(data: DataDirectory, part: string): string {
  return data.path("logs", part + SUFFIX);
}

/** The parts that have a log. */
export async function loggedParts(data: DataDirectory): Promise<string[]> {
  const files = (await readdir(data.path("logs")).catch(unlessMissing)) ?? [];
  return files
    .filter((file) => file.endsWith(SUFFIX))
    .map((file) => file.slice(0, -SUFFIX.length))
    .sort();
}

/** A part's log, with what was rotated out of it. */
export async function readLog(data: DataDirectory, part: string): Promise<string> {
  const path = logPath(data, part);
  return (await Promise.all([readIfPresent(`${path}.1`), readIfPresent(path)])).join("");
}

/** Names a part, what happened to it, the likely cause and its log. */
export async function describeFault(data: DataDirectory, part: string, what: string): Promise<string> {
  const path = logPath(data, part);
  const cause = likelyCause((await readIfPresent(path)) ?? "");
  const verdict = cause ? (await import("#services/diagnose/classify")).classifyMessage(cause) : undefined;
  const meaning = verdict && !verdict.symptom && `meaning: ${verdict.says} (${verdict.cause})`;
  return [`${part} ${what}`, cause && `cause: ${cause}`, meaning, `log: ${path}`].filter(Boolean).join("\n  ");
}

/** The last line that reads like an error, else the last line. A stack trace or a usage text often follows the cause. */
export function likelyCause(log: string): string | undefined {
  const runs = log.split(new RegExp(`^${NOTE_PREFIX}.*$`, "m"));
  const lines = (runs.findLast((run) => run.trim()) ?? "").split("\n").filter((line) => /^\S/.test(line));
  const error = lines.slice(-200).findLast((line) => /^[EF]\d{4} |^panic|\b(error|fatal|failed)\b/i.test(line));
  return (error ?? lines.at(-1))?.slice(0, 600);
}
