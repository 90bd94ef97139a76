import { createHash } from "node:crypto";
import { type FileHandle, open } from "node:fs/promises";
import { readSetting, writeSetting } from "#core/store/settings";
import type { Store } from "#core/store/store";
import { unlessMissing, unlessThrows } from "#core/support/errors";
import { spoolPath } from "#runtime/audit/api-server-events";
import type { AuditLog } from "#runtime/audit/audit-log";
import type { AuditEvent } from "#runtime/audit/event";
import { SHARES } from "#runtime/audit/policy";

/** Both are more than a redacted event can have. */
const HEAD_BYTES = 128 * 1024;
const BATCH_BYTES = 256 * 1024;

/** How far a spool has been read. A file is known by the hash of its first line, since rotation changes its name. */
interface Cursor {
  file: string;
  offset: number;
}

/** Stores the API server's events that have not been stored yet. The cursor moves with them, so each is stored once. */
export async function readSpools(store: Store, audit: AuditLog, logsFolder: string): Promise<void> {
  for (const share of SHARES) {
    const key = `audit-cursor/${share}` as const;
    const stored = await readSetting(store.db, key);
    for await (const { lines, cursor } of batchesAfter(spoolPath(logsFolder, share), stored && JSON.parse(stored))) {
      // A full disk may have cut a line short.
      const events = lines.flatMap((line): AuditEvent | [] => unlessThrows(() => JSON.parse(line)) ?? []);
      const named = events.map((event) => audit.withCreatedName(event));
      await audit.writer.write(named, ({ db }) => writeSetting(db, key, JSON.stringify(cursor)));
    }
  }
}

async function* batchesAfter(path: string, after?: Cursor): AsyncGenerator<{ lines: string[]; cursor: Cursor }> {
  const handles: FileHandle[] = [];
  try {
    // The newer is opened first: a rotation in between then shows one file twice, and hides none that is still there.
    const files = new Map<string, FileHandle>();
    for (const name of [path, `${path}.1`]) {
      const handle = await open(name).catch(unlessMissing);
      if (!handle) continue;
      handles.push(handle);
      const file = await identify(handle);
      if (file) files.set(file, handle);
      if (file && file === after?.file) break;
    }
    for (const [file, handle] of [...files].reverse()) {
      let offset = file === after?.file ? after.offset : 0;
      for (;;) {
        const bytes = await wholeLines(handle, offset, BATCH_BYTES);
        if (bytes.length === 0) break;
        offset += bytes.length;
        yield { lines: bytes.toString().split("\n").filter(Boolean), cursor: { file, offset } };
      }
    }
  } finally {
    await Promise.all(handles.map((handle) => handle.close()));
  }
}

async function identify(handle: FileHandle): Promise<string | undefined> {
  const head = await wholeLines(handle, 0, HEAD_BYTES);
  const end = head.indexOf("\n", 1);
  return end < 0 ? undefined : createHash("sha256").update(head.subarray(0, end)).digest("hex");
}

async function wholeLines(handle: FileHandle, offset: number, limit: number): Promise<Buffer> {
  const length = Math.max(0, Math.min(limit, (await handle.stat()).size - offset));
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(length), 0, length, offset);
  return buffer.subarray(0, buffer.subarray(0, bytesRead).lastIndexOf("\n") + 1);
}
