import { Note } from "#core/store/notes";
import type { Store } from "#core/store/store";
import { SECOND } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { adminToken, readAccess, writeAccess } from "#runtime/config/access";
import type { Context } from "#runtime/controller/context";
import type { ServerOptions } from "./options.ts";

// The administrator's token counts only with no cluster. Replicas share theirs through the store.

export const sharedAdminToken = new Note<string>("administrator's token");

/** The token that a server accepts as the administrator's. */
export interface AdminToken {
  current: string;
}

export async function agreeOnAdminToken(store: Store, { data, connection }: ServerOptions): Promise<AdminToken> {
  const own = await adminToken(data);
  return { current: store.isShared && !connection ? await sharedAdminToken.agree(store, own) : own };
}

/** Takes up a token that `berth user replace-admin-token` has written, here or at another replica. */
export function followAdminToken(context: Context, { data }: ServerOptions, token: AdminToken): void {
  const { store, signal } = context;
  void periodically(context, "reading the administrator's token", SECOND, async () => {
    const seen = store.commits;
    const access = await readAccess(data);
    token.current = (store.isShared ? await sharedAdminToken.read(store.db) : access?.token) || token.current;
    if (!store.isShared) return;
    if (access && access.token !== token.current) await writeAccess(data, { ...access, token: token.current });
    await store.changedSince(seen, signal);
  });
}
