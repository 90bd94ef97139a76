import type { Db } from "./tables.ts";

export type SettingKey =
  | "format"
  /** Tells this store from every other, also from one that was restored from its backup. */
  | "id"
  /** The id and the first name of the folder or prefix that has the blobs. */
  | "blobs"
  /** While a backup is being restored: the data directory that it goes to. */
  | "restoring"
  /** The id of the store whose backup this one was made from. */
  | "restored-from"
  /** Set by a restore that ended the tokens of service accounts, until their Secrets have been emptied. */
  | "reissue-account-tokens"
  /** The UID of the `kube-system` namespace of the cluster that this store serves. */
  | "cluster"
  /** The `kube-system` UID of each further cluster that has been watched, by its name. */
  | `cluster/${string}`
  /** How far each file with the audit events of the local cluster's API server has been read. */
  | `audit-cursor/${string}`
  /** The bytes of large changes that the feed has taken since they last led to a compaction. */
  | "feed-growth"
  /** Where the search for a free range of UIDs starts. */
  | "next-uid-block"
  /** When an installation began to record who uses the repositories of other registries. */
  | "pull-history-since"
  /** A JSON list of every name that the registry has had. Workloads may still use any of them. */
  | "registry-names";

export async function readSetting(db: Db, key: SettingKey): Promise<string | undefined> {
  return (await db.selectFrom("settings").select("value").where("key", "=", key).executeTakeFirst())?.value;
}

export async function writeSetting(db: Db, key: SettingKey, value: string): Promise<void> {
  await db
    .insertInto("settings")
    .values({ key, value })
    .onConflict((conflict) => conflict.column("key").doUpdateSet({ value }))
    .execute();
}
