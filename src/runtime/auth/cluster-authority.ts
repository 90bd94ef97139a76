import { LRUCache } from "lru-cache";
import { SubjectAccessReviews, TokenReviews } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { type Action, type Authority, CACHE_MS, isMaster, type User } from "./authority.ts";

const CACHE = { max: 10_000, ttl: CACHE_MS, ignoreFetchAbort: true };

/** An Authority that asks the cluster, by TokenReview and SubjectAccessReview. */
export class ClusterAuthority implements Authority {
  readonly #users: LRUCache<string, User>;
  readonly #grants: LRUCache<string, true, { user: User; action: Action }>;

  constructor(kube: KubeClient) {
    this.#users = new LRUCache<string, User>({
      ...CACHE,
      fetchMethod: async (token) => {
        const { status } = await kube.create(TokenReviews, { spec: { token } });
        if (!status?.authenticated || !status.user?.username) return undefined;
        const { username: name, uid, groups = [], extra } = status.user;
        return { name, uid, groups, extra };
      },
    });
    this.#grants = new LRUCache({
      ...CACHE,
      fetchMethod: async (_key, _stale, { context: { user, action } }) => {
        const { name, uid, groups, extra } = user;
        const spec = { user: name, uid, groups, extra, resourceAttributes: action };
        return (await kube.create(SubjectAccessReviews, { spec })).status?.allowed || undefined;
      },
    });
  }

  async authenticate(token: string): Promise<User | undefined> {
    return token ? this.#users.fetch(token) : undefined;
  }

  async allows(user: User, action: Action): Promise<boolean> {
    if (isMaster(user)) return true;
    return (await this.#grants.fetch(JSON.stringify([user, action]), { context: { user, action } })) ?? false;
  }
}
