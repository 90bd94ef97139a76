import { LRUCache } from "lru-cache";
import { type Blobs, LEASE_MS, leaseBlob } from "#core/images/blobs";
import type { RepositoryKey } from "#core/images/repositories";
import { SECOND } from "#core/support/duration";
import { isDiskFull } from "#core/support/errors";
import type { User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { layersAction } from "./access.ts";
import type { FoundBlob } from "./lookups.ts";

/** Leases blobs to pushers. A pusher skips a blob that exists, so it must stay until the manifest arrives. */
export class Leases {
  readonly #context: Context;
  readonly #blobs: Blobs;
  /** Users who may not push. The authority caches no denials, so each pull would otherwise ask the cluster. */
  readonly #onlyPulling = new LRUCache<string, true>({ max: 1000, ttl: 5 * SECOND });

  constructor(context: Context, blobs: Blobs) {
    this.#context = context;
    this.#blobs = blobs;
  }

  /** Renews a blob's lease if the user may push. Returns false if the blob turns out to be gone. */
  async renew(user: User, blob: FoundBlob): Promise<boolean> {
    const { store, authority } = this.#context;
    const { repository, leasedUntil } = blob;
    if (leasedUntil > store.now() + LEASE_MS / 2) return true;
    const who = `${repository.id} ${user.name}`;
    if (this.#onlyPulling.has(who)) return true;
    if (!(await authority.allows(user, layersAction(repository, "push")))) {
      this.#onlyPulling.set(who, true);
      return true;
    }
    // A full disk must not stop pulls.
    return this.grant(blob, repository).catch((error: unknown) => isDiskFull(error) || Promise.reject(error));
  }

  /** Links a blob to a repository. Returns false if its bytes are lost, so that the pusher uploads it again. */
  async grant({ repository, digest, size }: FoundBlob, target: RepositoryKey): Promise<boolean> {
    if ((await this.#blobs.bytes.size(digest)) !== size) return false;
    return this.#context.store.write((tx) => leaseBlob(tx, repository, target, digest));
  }
}
