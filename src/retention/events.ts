import type { Context } from "../api/context.ts";
import { formatRepository } from "../images/registry-names.ts";
import type { Repository } from "../images/repositories.ts";
import { streamKey, streamTable } from "../images/streams.ts";
import type { Cluster } from "../kube/cluster.ts";

/** Logs a warning, and with a cluster records it as an Event of the repository's stream. It never fails. */
export async function warnAbout(
  { store, log }: Context,
  cluster: Cluster | undefined,
  repository: Repository,
  reason: string,
  message: string,
): Promise<void> {
  log.warn({ repository: formatRepository(repository), reason }, message);
  if (!cluster) return;
  const key = streamKey(repository);
  const stream = await streamTable.get(store.db, key).catch(() => undefined);
  const about = stream ?? { apiVersion: "image.openshift.io/v1", kind: "ImageStream", metadata: key };
  await cluster.event(about, "Warning", reason, message);
}
