import { existsSync } from "node:fs";
import { learnNames } from "#core/images/published-names";
import { Note } from "#core/store/notes";
import type { Store } from "#core/store/store";
import { SECOND } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { caFile } from "#runtime/config/access";
import type { Certificate } from "#runtime/config/certificates";
import { adoptAuthority, ownAuthority } from "#runtime/config/own-authority";
import type { Context } from "#runtime/controller/context";
import type { ServerOptions } from "./options.ts";

// Each replica has a data directory of its own, but to a client they must all be one server.

const sharedAuthority = new Note<Certificate>("certificate authority");

/** Gives a new data directory the certificate authority of the store's first replica. Pods share theirs in a Secret. */
export async function shareAuthority(store: Store, { data, log, mode }: ServerOptions): Promise<void> {
  if (!store.isShared || mode === "installed") return;
  const isTrustedAlready = existsSync(caFile(data));
  const { cert, key, certFile } = await ownAuthority(data);
  const agreed = await sharedAuthority.agree(store, { cert, key });
  if (agreed.cert === cert) return;
  if (!isTrustedAlready) return adoptAuthority(data, agreed);
  log.warn(`other replicas have another certificate authority; to take theirs, remove ${certFile} and start again`);
}

/** The address of a replica that starts later is a name of the registry too. */
export function followRegistryNames(context: Context): void {
  const { store, names, signal } = context;
  if (!store.isShared) return;
  void periodically(context, "reading the registry's names", SECOND, async () => {
    const seen = store.commits;
    await learnNames(store.db, names);
    await store.changedSince(seen, signal);
  });
}
