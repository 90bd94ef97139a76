import { randomUUID } from "node:crypto";
import { appendFileSync, createReadStream, existsSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { mkdir, open, readFile, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { Failure, fileProblemOf, isDiskFull, messageOf, unlessMissing } from "./errors.ts";

/** Decodes UTF-8, or UTF-16 with a byte order mark, and turns any line ending into a line feed. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes as Uint8Array<ArrayBuffer>).replace(/\r\n?/g, "\n");
}

/** Reads a file that the user named. */
export async function readUserFile(path: string, description: string): Promise<string> {
  try {
    return decodeText(await readFile(path));
  } catch (error) {
    throw unreadable(path, description, error);
  }
}

/** Streams the bytes of a file that the user named, which may have any size. */
export async function* streamUserFile(path: string, description: string): AsyncGenerator<Buffer> {
  try {
    yield* createReadStream(path);
  } catch (error) {
    throw unreadable(path, description, error);
  }
}

function unreadable(path: string, description: string, error: unknown): Failure {
  return new Failure(`cannot read ${description} ${path}: ${fileProblemOf(error) ?? messageOf(error)}`);
}

export function readIfPresent(path: string): Promise<string | undefined> {
  return readFile(path, "utf8").catch(unlessMissing);
}

/** Reads a JSON file that Berth wrote itself. */
export async function readJsonIfPresent<T>(path: string): Promise<T | undefined> {
  const text = await readIfPresent(path);
  try {
    return text === undefined ? undefined : (JSON.parse(text) as T);
  } catch {
    throw new Failure(`${path} is damaged: it is not JSON`);
  }
}

/** Replaces a file so that a crash leaves the old content or the new. It is private unless `mode` says otherwise. */
export async function writeAtomically(path: string, content: string | Uint8Array, mode = 0o600): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}.tmp`;
  const file = await open(draft, "wx", mode);
  try {
    await file.writeFile(content);
    await file.chmod(mode);
    await file.sync();
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}

/** As `writeAtomically`, except that on a full disk a small file is overwritten in place, which needs no new space. */
export async function rewriteFile(path: string, content: string, mode?: number): Promise<void> {
  try {
    await writeAtomically(path, content, mode);
  } catch (error) {
    if (!isDiskFull(error) || !existsSync(path)) throw error;
    overwrite(path, Buffer.from(content));
  }
}

/** The file grows first, so that it keeps its content if there is no room for that. */
function overwrite(path: string, content: Buffer): void {
  const { size } = statSync(path);
  try {
    appendFileSync(path, content.subarray(size));
  } catch (error) {
    truncateSync(path, size);
    throw error;
  }
  writeFileSync(path, content, { flag: "r+" });
  truncateSync(path, content.length);
}

export function writeJson(path: string, value: unknown): Promise<void> {
  return writeAtomically(path, formatJson(value));
}

/** JSON for a file: indented, with a final newline. */
export function formatJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
