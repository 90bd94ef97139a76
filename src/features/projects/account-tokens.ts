import type { Secret } from "kubernetes-types/core/v1.js";
import { Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { controllerOf, formatKey, keyOf } from "#core/kinds/objects";
import { hasReason, ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { readSetting } from "#core/store/settings";
import { messageOf } from "#core/support/errors";
import { startController } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { NO_LOGINS, SECRET_TYPE } from "./pull-secrets.ts";

const TOKEN_SECRET_TYPE = "kubernetes.io/service-account-token";

/**
 * After a restore has given the cluster a new signing key, this empties the Secrets that have tokens of the old one.
 * Their controllers, Kubernetes' and Berth's, then fill them again.
 */
export async function reissueAccountTokens(context: LeaderContext, { kube }: Cluster): Promise<void> {
  const { store, log } = context;
  if (!(await readSetting(store.db, "reissue-account-tokens"))) return;
  const ofType = async (type: string) => (await kube.list(Secrets, { fieldSelector: `type=${type}` })).items;
  const empty = (secret: Secret, data: object) =>
    kube.patch(Secrets, keyOf(secret), { data }).catch((error: unknown) => {
      if (!hasReason(error, "Invalid", "Forbidden")) return ignore("NotFound")(error);
      log.warn(`the Secret ${formatKey(keyOf(secret))} keeps a token that has ended: ${messageOf(error)}`);
      return undefined;
    });

  async function reconcile(): Promise<undefined> {
    for (const secret of await ofType(SECRET_TYPE))
      if (controllerOf(secret)?.kind === ServiceAccounts.kind) await empty(secret, NO_LOGINS);
    for (const secret of await ofType(TOKEN_SECRET_TYPE)) await empty(secret, { token: null });
    await store.write(({ db }) => db.deleteFrom("settings").where("key", "=", "reissue-account-tokens").execute());
  }
  startController(context, { name: "account-tokens", watches: [], reconcile }).add({ name: "all" });
}
