import { join } from "node:path";
import { type Proxies, proxyVariables } from "#core/support/proxy";
import type { NodeIdentity } from "../addresses.ts";
import { flags } from "../commands.ts";
import { SYSTEM_PATH } from "../machine.ts";
import type { PartSpec } from "../supervisor/protocol.ts";
import { NodePath } from "./configuration.ts";
import { POD_GRACE_SECONDS } from "./scripts.ts";

export const NODE_SCRIPT = "node.sh";
export const ENTER_SCRIPT = "enter.sh";

/** A node and the programs in it, in the order in which they start. */
export function nodeParts({ name, address }: NodeIdentity, folder: string, proxies?: Proxies): PartSpec[] {
  const inside = (program: string, awaited: string, args: string[], env?: Record<string, string>): PartSpec => ({
    name: `${name}-${program}`,
    command: ["sh", join(folder, ENTER_SCRIPT), awaited, program, ...args],
    env: { ...env, PATH: `${NodePath.programs}:${SYSTEM_PATH}` },
  });
  const kubeletFlags = flags({ config: NodePath.kubelet, kubeconfig: NodePath.kubeletKubeconfig, "node-ip": address });
  return [
    { name, command: ["sh", join(folder, NODE_SCRIPT), "start"], stopTimeoutMs: (POD_GRACE_SECONDS + 3) * 1000 },
    inside("containerd", "/", flags({ config: NodePath.containerd }), proxyVariables(proxies)),
    inside("kubelet", NodePath.containerdSocket, kubeletFlags),
    inside("kube-proxy", "/", flags({ config: NodePath.proxy })),
  ];
}

/** Whether a node's part has its rights from Kubernetes' default roles. Without them it would back off for seconds. */
export function needsDefaultRoles({ name }: PartSpec): boolean {
  return name.endsWith("-kube-proxy");
}

export function partNamesOf(identity: NodeIdentity): string[] {
  return nodeParts(identity, "").map(({ name }) => name);
}
