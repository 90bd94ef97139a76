import type { Digest } from "#core/images/digest";
import type { Repository } from "#core/images/repositories";
import type { Actor } from "#core/images/tags";

/** What the registry and the image API leave to retention. */
export interface Pruning {
  /**
   * Prunes an image from one repository or from all, now or once nothing needs it. False if there is no such image.
   * It throws if the holds cannot be seen.
   */
  request(digest: Digest, actor: Actor, repository?: Repository): Promise<boolean>;
  /** Raises the alarm for a pruned image that a pull brought back. */
  restoredOnPull(repository: Repository, digest: Digest, user: string): void;
}
