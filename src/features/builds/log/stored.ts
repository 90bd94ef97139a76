import type { KubeObject } from "#core/kinds/objects";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { type Pace, pages, unpaced } from "#core/support/pace";

// A build's log in the store: pieces of whole lines, each line after the time at which it was written.

/** Of a longer log, about this many characters of the start and of the end are kept. */
export const KEPT = { start: 1024 * 1024, end: 3 * 1024 * 1024 };

const PIECES_AT_ONCE = 16;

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

export async function* piecesFrom(db: Db, build: KubeObject, start: number, pace: Pace): AsyncGenerator<LogPiece> {
  const read = (last: LogPiece | undefined, limit: number) =>
    pieces(db, build)
      .where("start", ">=", last ? endOf(last) : start)
      .orderBy("start")
      .limit(limit)
      .execute();
  for await (const page of pages(PIECES_AT_ONCE, pace, read)) yield* page;
}

/** The newest piece, or the one that precedes `before`. */
export function lastPiece(db: Db, build: KubeObject, before?: LogPiece): Promise<LogPiece | undefined> {
  const all = pieces(db, build).orderBy("start", "desc").limit(1);
  return (before ? all.where("start", "<", before.start) : all).executeTakeFirst();
}

/** Where the last `lines` lines begin: in the piece at `start`, after `skip` of its lines. */
export async function startOfTail(db: Db, build: KubeObject, lines: number, pace: Pace) {
  let found = 0;
  for (let piece = await lastPiece(db, build); piece; piece = await lastPiece(db, build, piece)) {
    found += piece.text.split("\n").length - 1;
    if (found >= lines) return { start: piece.start, skip: found - lines };
    await pace();
  }
  return { start: 0, skip: 0 };
}

/** The text of the last few lines. */
export async function tailOf(db: Db, build: KubeObject, lines: number): Promise<string[]> {
  const { start } = await startOfTail(db, build, lines, unpaced);
  const last: LogPiece[] = [];
  for await (const piece of piecesFrom(db, build, start, unpaced)) last.push(piece);
  return last
    .flatMap(linesIn)
    .slice(-lines)
    .map(({ text }) => text);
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
