import type { WantedHold } from "#core/images/holds";
import { keyOf, qualifiedName, type ResourceType } from "#core/kinds/objects";
import type { Workload } from "#core/kinds/workloads";
import type { Cluster } from "#core/kube/cluster";
import { messageOf } from "#core/support/errors";
import type { Context } from "#runtime/controller/context";
import { failuresOf } from "../failed-lists.ts";
import { HoldKeeper, recordSwept, versionOf } from "../hold-keeper.ts";
import { holderOf } from "../holder-of.ts";
import { plainHolds } from "../object-holds.ts";
import { only, searchList } from "./list.ts";
import type { HoldSource } from "./source.ts";

/**
 * Follows one kind of workload. A watch can be behind without knowing it, so a refresh lists too. What only that list
 * finds is recorded apart, so that no event of the watch can release it while a prune runs.
 */
export async function watchedWorkloads(
  { store, names, log, signal }: Context,
  cluster: Cluster,
  name: string | undefined,
  type: ResourceType<Workload>,
): Promise<HoldSource> {
  const scope = { cluster: name, resource: qualifiedName(type) };
  const keeper = await HoldKeeper.open(store, { ...scope, source: "cluster" });
  const trim = (workload: Workload) => {
    const { uid, resourceVersion } = workload.metadata ?? {};
    return { metadata: { ...keyOf(workload), uid, resourceVersion }, holds: plainHolds(type, workload, names) };
  };
  cluster.informer<Workload & { holds?: WantedHold[] }>(type, { trim }).onChange(({ holds = [], ...object }, gone) => {
    keeper
      .notice({ holder: holderOf(type, object), ...versionOf(object), holds: gone ? [] : holds })
      // The list before the next removal makes up for it.
      .catch((error: unknown) => signal.aborted || log.warn(`cannot record holds: ${messageOf(error)}`));
  });
  return (search) =>
    failuresOf(type, () =>
      keeper.reconcile(async () => {
        const list = await searchList(search, { kube: cluster.kube, name }, type);
        await recordSwept(store, scope, only(list, "swept"));
        return only(list, "plain");
      }),
    );
}
