import { watch as watchFolder } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Pod } from "kubernetes-types/core/v1.js";
import type { PolicyRule } from "kubernetes-types/rbac/v1.js";
import { Namespaces, NetworkPolicies, Pods } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import { mapConcurrently } from "#core/support/concurrency";
import { messageOf } from "#core/support/errors";
import { startController, type Watch, watch } from "#runtime/controller/controller";
import { type Attachment, readAttachments, release } from "./attachments.ts";
import { compilePolicies } from "./compile.ts";
import { groupsOf, MAX_ENTRIES, oversized } from "./groups.ts";
import type { Network, NetworkPod, StandIn } from "./network.ts";

export const AGENT_RULES: PolicyRule[] = [
  { apiGroups: [""], resources: ["pods", "namespaces"], verbs: ["list", "watch"] },
  { apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: ["list", "watch"] },
  { apiGroups: [""], resources: ["events"], verbs: ["create"] },
];

export interface AgentOptions {
  /** The folder of attachments. */
  folder: string;
  standIns: StandIn[];
  /** Puts rules in force on a node. A node that is not running needs none. */
  load(node: string, rules: string): Promise<void>;
}

type PodTraits = Pick<NetworkPod, "labels" | "ports">;

const ALL = { name: "all" };
const NODES_AT_ONCE = 8;
const RETRY_MS = 500;

/**
 * Keeps every node's rules in step with the policies, and lets a new pod start once all nodes have its rules.
 * Addresses come from the nodes, since a pod's status reports one too late, and keeps it after another pod has it.
 */
export function startPolicyAgent(cluster: Cluster, { folder, standIns, load }: AgentOptions): void {
  const policies = cluster.informer(NetworkPolicies);
  const namespaces = cluster.informer(Namespaces, { trim: labelsOnly });
  const pods = cluster.informer(Pods, { trim: labelsAndPorts });
  /** By UID. A deleted pod stays for as long as it is attached, since its containers may still run. */
  const traits = new Map<string, PodTraits>();
  const deleted = new Set<string>();
  let reported = new Set<string>();

  function notePod({ metadata, spec }: Pod, gone: boolean): boolean {
    const uid = metadata?.uid ?? "";
    const [before, now] = [
      traits.get(uid),
      { labels: metadata?.labels ?? {}, ports: spec?.containers[0]?.ports ?? [] },
    ];
    traits.set(uid, now);
    if (gone) deleted.add(uid);
    return gone || !isDeepStrictEqual(before, now);
  }

  function forgetDetached(attachments: Attachment[]): void {
    const attached = new Set(attachments.map(({ uid }) => uid));
    for (const uid of deleted) if (!attached.has(uid) && deleted.delete(uid)) traits.delete(uid);
  }

  /** Watches lag independently, so a pod can be seen before a policy that was made ahead of it. */
  async function hasCurrentPolicies(namespace: string): Promise<boolean> {
    const versionsOf = (objects: KubeObject[]) => new Set(objects.map(({ metadata }) => metadata?.resourceVersion));
    try {
      const { items } = await cluster.kube.list(NetworkPolicies, { namespace });
      return isDeepStrictEqual(versionsOf(items), versionsOf(policies.list(namespace)));
    } catch (error) {
      cluster.log.warn(`new pods of ${namespace} wait, since its policies cannot be read: ${messageOf(error)}`);
      return false;
    }
  }

  async function fullyKnown(waiting: Attachment[]): Promise<Attachment[]> {
    const seen = waiting.filter(({ uid, namespace }) => traits.has(uid) && namespaces.get({ name: namespace }));
    const names = [...new Set(seen.map(({ namespace }) => namespace))];
    const areCurrent = await Promise.all(names.map(hasCurrentPolicies));
    return seen.filter(({ namespace }) => areCurrent[names.indexOf(namespace)]);
  }

  function networkOf(attachments: Attachment[]): Network {
    return {
      policies: policies.list(),
      namespaces: new Map(namespaces.list().map((one) => [keyOf(one).name, one.metadata?.labels ?? {}])),
      pods: attachments.map(({ address, namespace, uid }) => ({ address, namespace, ports: [], ...traits.get(uid) })),
      standIns,
    };
  }

  function reportOversized(network: Network): void {
    const before = reported;
    reported = new Set();
    for (const direction of ["Ingress", "Egress"] as const) {
      for (const namespace of oversized(groupsOf(network, direction), direction)) {
        const message = `${direction} is denied to the isolated pods of ${namespace}: their policies have more than ${MAX_ENTRIES} entries`;
        reported.add(message);
        if (before.has(message)) continue;
        cluster.log.warn(message);
        const about = { apiVersion: "v1", kind: "Namespace", metadata: { namespace, name: namespace } };
        void cluster.event(about, "Warning", "NetworkPoliciesTooLarge", message);
      }
    }
  }

  async function reconcile(): Promise<{ againInMs: number } | undefined> {
    const { nodes, attachments } = await readAttachments(folder);
    forgetDetached(attachments);
    const waiting = attachments.filter(({ isWaiting }) => isWaiting);
    const ready = await fullyKnown(waiting);
    const network = networkOf(attachments);
    reportOversized(network);
    const rules = compilePolicies(network);
    // A node that fails keeps none of the others from getting their rules.
    const failures: string[] = [];
    await mapConcurrently(nodes, NODES_AT_ONCE, (node) =>
      load(node, rules).catch((error: unknown) => void failures.push(`${node}: ${messageOf(error)}`)),
    );
    if (failures.length > 0) throw new Error(`cannot load the rules on ${failures.join("; ")}`);
    await Promise.all(ready.map((attachment) => release(folder, attachment)));
    return ready.length < waiting.length ? { againInMs: RETRY_MS } : undefined;
  }

  const attachmentChanges: Watch = async (enqueue, signal) => {
    watchFolder(folder, { signal }, () => enqueue(ALL));
    enqueue(ALL);
  };
  const watches = [
    attachmentChanges,
    watch(policies, () => ALL),
    watch(namespaces, () => ALL),
    watch(pods, (pod, gone) => notePod(pod, gone) && ALL),
  ];
  startController(cluster, { name: "network-policy", watches, reconcile });
}

function labelsOnly({ metadata }: KubeObject): Pick<KubeObject, "metadata"> {
  const { namespace, name, uid, resourceVersion, labels } = metadata ?? {};
  return { metadata: { namespace, name, uid, resourceVersion, labels } };
}

/** Keeps the named ports of all containers and sidecars, as those of one container. */
function labelsAndPorts(pod: Pod): Pod {
  const { containers = [], initContainers = [] } = pod.spec ?? {};
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === "Always");
  const ports = [...containers, ...sidecars].flatMap(({ ports = [] }) => ports).filter(({ name }) => name);
  return { ...labelsOnly(pod), spec: { containers: [{ name: "all", ports }] } };
}
