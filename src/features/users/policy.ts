import type { User } from "#runtime/auth/authority";
import type { ResolvedBinding } from "./rbac.ts";
import type { Grant } from "./schemas.ts";

/** Who has which role: in the cluster's role bindings, or alone in the store. It does not authorize its calls. */
export interface RolePolicy {
  /** The cluster-wide bindings, and those of the namespace. */
  bindings(namespace: string | undefined): Promise<ResolvedBinding[]>;
  grants(): Promise<Grant[]>;
  /** Does nothing if the grant exists already. */
  grant(grant: Grant): Promise<void>;
  revoke(grant: Grant): Promise<void>;
  /** Takes every role from a user, so that the next of that name starts with none. */
  forget(user: string, caller: User): Promise<void>;
}
