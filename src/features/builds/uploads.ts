import type { IncomingMessage } from "node:http";
import { StatusError } from "#core/kinds/status";
import type { BlobStore } from "#core/store/blob-store";
import { isDiskFull } from "#core/support/errors";
import { limitedBody } from "#core/support/http";
import { badRequest } from "#runtime/api/errors";

const MIB = 1024 * 1024;
const MAX_UPLOAD_BYTES = 512 * MIB;

/**
 * What `oc start-build --from-dir` sends, by the UID of its build. To the blob store each is an upload that never
 * ends, so every replica can read it, and one that a crash left behind is removed with the registry's own.
 */
export class SourceUploads {
  readonly #bytes: BlobStore;
  readonly #limit: number;

  constructor(bytes: BlobStore, limit = MAX_UPLOAD_BYTES) {
    this.#bytes = bytes;
    this.#limit = limit;
  }

  /** Keeps the whole body, or nothing. */
  async save(uid: string, request: IncomingMessage): Promise<void> {
    const limit = this.#limit;
    const tooLarge = () =>
      new StatusError("RequestEntityTooLarge", `a build's upload may have at most ${limit / MIB} MiB`);
    const body = limitedBody(request, limit, tooLarge);
    try {
      await this.#bytes.createUpload(idOf(uid));
      await this.#bytes.appendToUpload(idOf(uid), 0, body);
    } catch (error) {
      await this.remove(uid);
      if (isDiskFull(error)) throw new StatusError("ServiceUnavailable", "there is no room for the upload");
      throw request.errored ? badRequest("the upload was cut off") : error;
    }
  }

  async read(uid: string): Promise<AsyncIterable<Uint8Array> | undefined> {
    const size = await this.#bytes.uploadSize(idOf(uid));
    return size === undefined ? undefined : this.#bytes.readUpload(idOf(uid), size);
  }

  remove(uid: string): Promise<void> {
    return this.#bytes.removeUpload(idOf(uid));
  }
}

function idOf(uid: string): string {
  return `build.${uid}`;
}
