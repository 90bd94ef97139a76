import { formatRepository } from "#core/images/registry-names";
import type { Repository } from "#core/images/repositories";
import { streamKey, streamTable } from "#core/images/streams";
import type { Cluster } from "#core/kube/cluster";
import type { Context } from "#runtime/controller/context";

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
