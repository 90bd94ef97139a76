import { mkdir, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "#core/support/errors";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { NodeIdentity } from "../addresses.ts";
import type { LocalCluster } from "../cluster.ts";
import { compiled, ownEnvironment, SMALL_NODE } from "../commands.ts";
import type { PartSpec } from "../supervisor/protocol.ts";
import { addressPrefixOf, POLICY_PART } from "./network-plugin.ts";

export function attachmentsFolder(data: DataDirectory): string {
  return data.path("cluster", "attachments");
}

/** The one agent that enforces network policies on all nodes. It is apart from the server, which may be down. */
export async function preparePolicyAgent({ data, programs }: LocalCluster): Promise<PartSpec> {
  const folder = attachmentsFolder(data);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  return {
    name: POLICY_PART,
    command: [...SMALL_NODE, compiled("operations/cluster/node/policy-main.js"), folder, programs.nft.path],
    cwd: data.path("cluster"),
    env: ownEnvironment(),
  };
}

/** Removes what a node that has stopped told the agent. */
export async function forgetNode(data: DataDirectory, identity: NodeIdentity): Promise<void> {
  const folder = attachmentsFolder(data);
  const files = (await readdir(folder).catch(unlessMissing)) ?? [];
  const own = files.filter((file) => file === identity.name || file.startsWith(addressPrefixOf(identity)));
  await Promise.all(own.map((file) => rm(join(folder, file), { force: true })));
}
