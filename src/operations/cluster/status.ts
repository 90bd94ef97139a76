import { Nodes } from "#core/kinds/kubernetes";
import { KubeClient } from "#core/kube/client";
import { failedChecks } from "#core/kube/health-checks";
import { messageOf } from "#core/support/errors";
import { readIfPresent } from "#core/support/files";
import { unlessAborted } from "#core/support/wait";
import { visit } from "#features/routes/visit";
import { whyNotReady } from "#operations/platform/verify";
import { type Access, caFile, readAccess } from "#runtime/config/access";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { RouterAddresses } from "#runtime/config/router";
import { nodeIdentity } from "./addresses.ts";
import { childrenOf, innerPidOf } from "./processes.ts";
import { runningCluster, supervisorOf } from "./run-record.ts";
import { readSettings } from "./settings.ts";
import type { PartState } from "./supervisor/protocol.ts";

/** The state of a running local cluster. The fields are part of `berth status -o json`. */
export interface ClusterStatus {
  /** Whether `berth up` finished its verification. */
  readonly verified: boolean;
  readonly isolated: boolean;
  readonly hostPorts: readonly number[];
  readonly apiServer?: string;
  readonly url?: string;
  readonly router?: RouterAddresses;
  readonly parts: PartStatus[];
}

/** The state of one supervised process, or of a stopped node. The fields are part of `berth status -o json`. */
export interface PartStatus {
  readonly name: string;
  /** Only `berth node stop` leaves a part stopped. */
  readonly state: "running" | "restarting" | "stopped";
  /** In the host's PID namespace. */
  readonly pid?: number;
  readonly restarts: number;
  /** Absent when the part is healthy. */
  readonly problem?: string;
}

/** The health of each part, or undefined if no cluster runs from this directory. */
export async function clusterStatus(data: DataDirectory): Promise<ClusterStatus | undefined> {
  const [record, settings, access] = await Promise.all([runningCluster(data), readSettings(data), readAccess(data)]);
  if (!record || !settings) return undefined;
  const started = await startedParts(data, record.owner.pid);
  const nodes = settings.nodes.map((number) => nodeIdentity(number).name);
  const problems = access ? await probeParts(data, access, nodes) : {};
  const stopped = nodes.filter((node) => !started.some(({ name }) => name === node));
  const parts: PartStatus[] = [
    ...started.map((part) => ({ ...part, problem: part.problem ?? problems[part.name] })),
    ...stopped.map((name) => ({ name, state: "stopped" as const, restarts: 0 })),
  ];
  const { isolated, hostPorts } = settings;
  const { apiServer, url, router } = access ?? {};
  return { verified: Boolean(record.verified), isolated, hostPorts, apiServer, url, router, parts };
}

/** The supervisor and the parts that it runs, without probing their health. */
export async function startedParts(data: DataDirectory, ownerPid: number): Promise<PartStatus[]> {
  const states = await supervisorOf(data).list();
  // The owner's child is the namespace's init, whose first child is the supervisor.
  const supervisor = childrenOf(ownerPid)
    .flatMap(childrenOf)
    .sort((a, b) => innerPidOf(a) - innerPidOf(b))[0];
  const hostPids = new Map((supervisor ? childrenOf(supervisor) : []).map((pid) => [innerPidOf(pid), pid]));
  const describe = ({ name, pid, restarts, lastExit }: PartState): PartStatus =>
    pid === undefined
      ? { name, state: "restarting", restarts, problem: `it ${lastExit ?? "is starting"}` }
      : { name, state: "running", pid: hostPids.get(pid), restarts };
  return [{ name: "supervisor", state: "running", pid: supervisor, restarts: 0 }, ...states.map(describe)];
}

/** Probes the parts that have a health check, and returns each one's problem. It needs no root. */
export async function probeParts(
  data: DataDirectory,
  access: Access,
  nodes?: string[],
): Promise<Record<string, string | undefined>> {
  const kube = new KubeClient({ server: access.apiServer, ca: access.apiCa, token: access.token });
  const berth = new KubeClient({ server: access.url, ca: await readIfPresent(caFile(data)) });
  const probe = (server: KubeClient, path: string) => problemOf(server.request("GET", path));
  try {
    const [api, own, router] = await Promise.all([
      probe(kube, "/readyz"),
      probe(berth, "/readyz"),
      // Any answer counts as healthy, since HAProxy starts only once the router knows every Route.
      access.router && problemOf(visit(access.router, "http://health.invalid/")),
    ]);
    if (!access.router) return { berth: own };
    const problems: Record<string, string | undefined> = { "kube-apiserver": api, berth: own, router };
    if (api) return problems;
    problems.etcd = await probe(kube, "/readyz/etcd");
    nodes ??= (await kube.list(Nodes)).items.map((node) => node.metadata?.name ?? "");
    for (const name of nodes) problems[name] = await kube.find(Nodes, { name }).then(whyNotReady, summarize);
    return problems;
  } finally {
    await Promise.all([kube.close(), berth.close()]);
  }
}

function problemOf(request: Promise<unknown>): Promise<string | undefined> {
  return unlessAborted(request, AbortSignal.timeout(3000)).then(() => undefined, summarize);
}

function summarize(error: unknown): string {
  if (error instanceof DOMException) return "it does not answer";
  const message = messageOf(error);
  return failedChecks(message)[0] ?? message.split("\n")[0] ?? message;
}
