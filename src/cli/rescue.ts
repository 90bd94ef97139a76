import { readFile } from "node:fs/promises";
import { RegistryError } from "#core/images/errors";
import type { Purge } from "#core/images/history";
import type { KubeClient } from "#core/kube/client";
import { ReadOnlyStore } from "#core/store/read-only";
import { timestamp } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import type { CheckReport } from "#features/retention/check/schemas";
import { nodeIdentity } from "#operations/cluster/addresses";
import { contentStoresOf } from "#operations/cluster/node/content-store";
import { type LostImage, type RescueDependencies, type RescueResult, rescue } from "#operations/cluster/rescue";
import { readSettings } from "#operations/cluster/settings";
import { findStorage, seenFromHost } from "#operations/cluster/storage";
import { caFile, readAccess, registryOf } from "#runtime/config/access";
import { DataDirectory } from "#runtime/config/data-directory";
import { storeAddress } from "#runtime/config/storage";
import { RegistryClient } from "#runtime/registry-client/client";
import type { ClientOptions } from "./client-command.ts";
import { findConnection } from "./connection.ts";
import { printable, progress } from "./output.ts";

interface Attempt extends Omit<RescueResult, "destroyed"> {
  image: string;
  restored: boolean;
  error?: string;
}

/** Restores what the check finds lost, and gives the check's verdict after that. */
export async function checkAndRescue(
  options: ClientOptions,
  client: KubeClient,
  check: () => Promise<CheckReport>,
): Promise<CheckReport & { rescued: Attempt[] }> {
  const data = new DataDirectory(options.data);
  const [settings, access] = await Promise.all([readSettings(data), readAccess(data)]);
  if (!settings || !access || ![access.url, access.apiServer].includes(client.server)) {
    throw new Failure(
      `--rescue reads the nodes of a local cluster, and ${client.server} is not the one in ${data.root}`,
    );
  }
  const { token } = await findConnection(options);
  const registry = new RegistryClient(registryOf(access), { ca: await readFile(caFile(data), "utf8"), token });
  const store = await ReadOnlyStore.open(storeAddress(data, seenFromHost(await findStorage(data))));
  const dependencies = { registry, db: store.db, stores: contentStoresOf(data, settings.nodes.map(nodeIdentity)) };
  const attempts = new Map<string, Attempt>();
  try {
    // A restored manifest can show that its blobs are lost too, so the check repeats until it finds nothing new.
    for (;;) {
      const result = await check();
      const triedBefore = attempts.size;
      for (const finding of [...result.problems, ...result.warnings]) {
        const lost = finding.lost?.digest && { ...finding.lost, digest: finding.lost.digest };
        if (!lost || attempts.has(JSON.stringify(lost))) continue;
        attempts.set(JSON.stringify(lost), await attempt(dependencies, finding.image, lost));
      }
      if (attempts.size === triedBefore) return { ...result, rescued: [...attempts.values()] };
    }
  } finally {
    await Promise.all([registry.close(), store.close()]);
  }
}

async function attempt(dependencies: RescueDependencies, image: string, lost: LostImage): Promise<Attempt> {
  const notRestored = (verdict: string, error: string) => {
    progress(printable(`${verdict} ${image}: ${error}`));
    return { image, restored: false, nodes: [], missing: [], error };
  };
  try {
    const { nodes, missing, destroyed } = await rescue(dependencies, lost);
    if (destroyed) return notRestored("Will not restore", describeDestroyed(destroyed, lost));
    const restored = missing.length === 0;
    progress(
      restored
        ? `Restored ${image} from ${nodes.join(", ")}`
        : `Cannot restore ${image}: no node has ${missing.join(", ")}`,
    );
    return { image, restored, nodes, missing };
  } catch (error) {
    if (!(error instanceof RegistryError)) throw error;
    return notRestored("Cannot restore", error.message);
  }
}

function describeDestroyed({ digest, isManifest, user, at }: Purge, lost: LostImage): string {
  const part = isManifest ? `it contains ${digest}, which` : `its blob ${digest} is from an image that`;
  const subject = digest === lost.digest ? "it" : part;
  return `${subject} was destroyed by ${user} at ${timestamp(at)} with berth images delete --force. Give its users another image`;
}
