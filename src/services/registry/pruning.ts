import type { Digest } from "#core/images/digest";
import type { Repository } from "#core/images/repositories";
import type { Actor } from "#core/images/tags";

/** The retention operations that the registry and the image API call. */
export interface Pruning {
  /**
   * Prunes an image from one repository or all, once nothing holds it. Returns false if there is no such image, and
   * throws if the holds cannot be refreshed.
   */
  request(digest: Digest, actor: Actor, repository?: Repository): Promise<boolean>;
  /** Reports that a pull restored a pruned image. */
  restoredOnPull(repository: Repository, digest: Digest, user: string): void;
}
