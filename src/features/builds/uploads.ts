import type { IncomingMessage } from "node:http";
import { StatusError } from "#core/kinds/status";
import type { BlobStore } from "#core/store/blob-store";
import { limitedBody, STALLED_AFTER_MS } from "#core/support/http";
import { badRequest } from "#runtime/api/errors";

const MIB = 1024 * 1024;
const MAX_UPLOAD_BYTES = 512 * MIB;

/**
 * What `oc start-build --from-dir` sends, by the UID of its build. To the blob store each is an upload that never
 * ends, so every replica can read it, and one that a crash left behind is removed with the registry's own.
 */
export function sourceUploads(bytes: BlobStore, limit = MAX_UPLOAD_BYTES) {
  const tooLarge = () =>
    new StatusError("RequestEntityTooLarge", `a build's upload may have at most ${limit / MIB} MiB`);
  const remove = (uid: string) => bytes.removeUpload(idOf(uid));

  /** Keeps the whole body, or nothing. */
  async function save(uid: string, request: IncomingMessage): Promise<void> {
    const body = limitedBody(request, limit, tooLarge);
    const { socket } = request;
    socket.setTimeout(STALLED_AFTER_MS);
    try {
      await bytes.createUpload(idOf(uid));
      await bytes.appendToUpload(idOf(uid), 0, body);
    } catch (error) {
      await remove(uid);
      throw request.errored ? badRequest("the upload was cut off") : error;
    }
    socket.setTimeout(0);
  }

  async function read(uid: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    const size = await bytes.uploadSize(idOf(uid));
    return size === undefined ? undefined : bytes.readUpload(idOf(uid), size);
  }

  return { save, read, remove };
}

function idOf(uid: string): string {
  return `build.${uid}`;
}
