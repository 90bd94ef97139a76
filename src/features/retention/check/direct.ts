import { Namespaces } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import { Checker } from "./checker.ts";
import { ClusterView, type ViewScope } from "./cluster-view.ts";
import { reportOf } from "./findings.ts";
import { checkAll, type RunOptions } from "./run.ts";
import type { CheckReport } from "./schemas.ts";
import { StreamRegistry } from "./stream-registry.ts";
import { type MachineNetwork, ThisMachine } from "./this-machine.ts";
import { CHECKED_TYPES, listNeeds } from "./workloads.ts";

export interface DirectCheck extends ViewScope, MachineNetwork, Pick<RunOptions, "onProgress"> {
  homeNamespace: string;
}

/** Checks any cluster from this machine, as far as the client's rights reach. */
export async function checkDirectly(kube: KubeClient, options: DirectCheck): Promise<CheckReport> {
  const { namespace, homeNamespace, onProgress } = options;
  const { signal } = new AbortController();
  const machine = new ThisMachine(options, signal);
  const view = await ClusterView.open(kube, { namespace, homeNamespace });
  const streams = await StreamRegistry.read(view, (host, query) => machine.askRoute(host, query));
  const { needs, pastPulls } = await listNeeds(view, { withTriggers: streams !== undefined });
  if (needs.length === 0) await requireSomethingRead(view, options);

  const checker = new Checker({ view, pastPulls, streams, outside: machine.outside });
  const checked = await checkAll([{ needs, checker }], { signal, onProgress });
  const failures = view.failures.map(({ problem }) => problem);
  return reportOf({ checked, failures, unseen: [...view.forbidden, ...machine.unseen] });
}

/** A check that saw nothing, for lack of rights or by a slip in the name, must not answer that all is well. */
async function requireSomethingRead(view: ClusterView, { namespace, homeNamespace }: DirectCheck): Promise<void> {
  if (!CHECKED_TYPES.some((type) => view.hasListed(type))) {
    const where = namespace ?? `${homeNamespace} or any namespace that they can name; give one with -n`;
    throw new Failure(view.failures[0]?.problem ?? `these credentials may list no workloads in ${where}`);
  }
  if (namespace && (await view.find(Namespaces, { name: namespace })) === null) {
    throw new Failure(`there is no namespace ${namespace}`);
  }
}
