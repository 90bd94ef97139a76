import { checkStep, checkTotals } from "#core/images/fsck";
import type { BlobStore } from "#core/store/blob-store";
import type { Store } from "#core/store/store";
import type { Resource } from "#runtime/api/resource";
import { type StoreCheck, type StoreCheckStatus, StoreChecks, storeCheckSchema } from "./store-check-schema.ts";

export async function answerStoreCheck(store: Store, bytes: BlobStore, from?: string): Promise<StoreCheckStatus> {
  return { ...(await checkStep(store, bytes, from)), total: from ? undefined : await checkTotals(store.db) };
}

/** A StoreCheck names the images of every project, so it needs the cluster-wide right to create one. */
export function storeCheckResource(store: Store, bytes: BlobStore): Resource<StoreCheck> {
  return {
    type: StoreChecks,
    schema: storeCheckSchema,
    storage: {
      create: async (_call, sent) => ({ ...sent, status: await answerStoreCheck(store, bytes, sent.spec.from) }),
    },
  };
}
