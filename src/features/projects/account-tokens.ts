import type { Secret } from "kubernetes-types/core/v1.js";
import { Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { controllerOf, formatKey, keyOf } from "#core/kinds/objects";
import { hasReason, ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { readSetting } from "#core/store/settings";
import type { Store } from "#core/store/store";
import { messageOf } from "#core/support/errors";
import { NO_LOGINS, SECRET_TYPE } from "./pull-secrets.ts";

const TOKEN_SECRET_TYPE = "kubernetes.io/service-account-token";

/**
 * After a restore has given the cluster a new signing key, this empties the Secrets that have tokens of the old one.
 * Their controllers, Kubernetes' and Berth's, then fill them again.
 */
export async function reissueAccountTokens(store: Store, cluster: Cluster): Promise<void> {
  const { kube, log } = cluster;
  if (!(await readSetting(store.db, "reissue-account-tokens"))) return;
  const ofType = async (type: string) => (await kube.list(Secrets, { fieldSelector: `type=${type}` })).items;
  const empty = (secret: Secret, data: object) =>
    kube.patch(Secrets, keyOf(secret), { data }).catch((error: unknown) => {
      if (!hasReason(error, "Invalid", "Forbidden")) return ignore("NotFound")(error);
      log.warn(`the Secret ${formatKey(keyOf(secret))} keeps a token that has ended: ${messageOf(error)}`);
      return undefined;
    });

  const queue = cluster.queue("account-tokens", async () => {
    for (const secret of await ofType(SECRET_TYPE))
      if (controllerOf(secret)?.kind === ServiceAccounts.kind) await empty(secret, NO_LOGINS);
    for (const secret of await ofType(TOKEN_SECRET_TYPE)) await empty(secret, { token: null });
    await store.write(({ db }) => db.deleteFrom("settings").where("key", "=", "reissue-account-tokens").execute());
    return undefined;
  });
  queue.add({ name: "all" });
}
