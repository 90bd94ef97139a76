import type { KubeObject } from "#core/kinds/objects";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";

// A build's log in the store: pieces of whole lines, each line after the time at which it was written.

/** Of a longer log, about this many characters of the start and of the end are kept. */
export const KEPT = { start: 1024 * 1024, end: 3 * 1024 * 1024 };

/** One row of a stored log: whole lines. */
export interface LogPiece {
  /** Its place in the whole log. */
  start: number;
  size: number;
  text: string;
}

/** One line of a log, and the time at which it was written. */
export interface LogLine {
  time: string;
  text: string;
}

export function parseLine(line: string): LogLine {
  const space = line.indexOf(" ");
  return { time: line.slice(0, space), text: line.slice(space + 1) };
}

export function linesIn({ text }: LogPiece): LogLine[] {
  return text.split("\n").slice(0, -1).map(parseLine);
}

export function endOf(piece: LogPiece | undefined): number {
  return piece ? piece.start + piece.size : 0;
}

function pieces(db: Db, build: KubeObject) {
  return db.selectFrom("build_logs").select(["start", "size", "text"]).where("build_uid", "=", uidOf(build));
}

export function piecesFrom(db: Db, build: KubeObject, start: number, limit: number): Promise<LogPiece[]> {
  return pieces(db, build).where("start", ">=", start).orderBy("start").limit(limit).execute();
}

/** Newest first. */
export function lastPieces(db: Db, build: KubeObject, limit: number): Promise<LogPiece[]> {
  return pieces(db, build).orderBy("start", "desc").limit(limit).execute();
}

/** The text of the last lines. */
export async function tailOf(db: Db, build: KubeObject, lines: number): Promise<string[]> {
  const last = (await lastPieces(db, build, lines)).reverse().flatMap(linesIn);
  return last.slice(-lines).map(({ text }) => text);
}

/** What follows `prefix` in each line that starts with it. The prefix must have no wildcard of SQL. */
export async function linesAfter(db: Db, build: KubeObject, prefix: string): Promise<LogLine[]> {
  const likely = await pieces(db, build).where("text", "like", `% ${prefix}%`).orderBy("start").execute();
  const lines = likely.flatMap(linesIn).filter(({ text }) => text.startsWith(prefix));
  return lines.map(({ time, text }) => ({ time, text: text.slice(prefix.length) }));
}

/** Appends lines, and returns the log's new end. It fails if another writer has appended at `start` first. */
export async function appendToLog({ db }: Tx, build: KubeObject, start: number, lines: string[]): Promise<number> {
  // PostgreSQL stores no NUL in text.
  const text = `${lines.join("\n")}\n`.replaceAll("\0", "\uFFFD");
  const [build_uid, end] = [uidOf(build), start + text.length];
  await db.insertInto("build_logs").values({ build_uid, start, size: text.length, text }).execute();
  if (end > KEPT.start + KEPT.end) {
    const middle = db.deleteFrom("build_logs").where("build_uid", "=", build_uid).where("start", ">=", KEPT.start);
    await middle.where("start", "<", Math.min(end - KEPT.end, start)).execute();
  }
  return end;
}

export async function removeLog({ db }: Tx, build: KubeObject): Promise<void> {
  await db.deleteFrom("build_logs").where("build_uid", "=", uidOf(build)).execute();
}

function uidOf({ metadata }: KubeObject): string {
  return metadata?.uid ?? "";
}
