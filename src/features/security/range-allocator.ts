import type { Namespace } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { Namespaces } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import { ignore, StatusError } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { readSetting, writeSetting } from "#core/store/settings";
import { KeyedMutex } from "#core/support/keyed-mutex";
import type { Context } from "#runtime/controller/context";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { annotationsFor, freeBlock, hasRanges } from "./ranges.ts";

/** Shared by the controller and admission, which often ask for a new project at the same moment. */
const allocations = new KeyedMutex();

/** Gives every project a range of UIDs. */
export function startRangeAllocator(context: LeaderContext, cluster: Cluster): void {
  const namespaces = cluster.informer(Namespaces);
  const withRanges = rangeAllocator(context, cluster);
  startController(context, {
    name: "uid-ranges",
    watches: [watch(namespaces, (namespace, gone) => !gone && needsRanges(namespace) && keyOf(namespace))],
    async reconcile({ name }) {
      if (needsRanges(namespaces.get({ name }))) await withRanges(name);
      return undefined;
    },
  });
}

/** Allocates for a project that has no ranges yet, so that no pod waits. When two replicas race, a block goes unused. */
export function rangeAllocator({ store }: Context, cluster: Cluster): (project: string) => Promise<Namespace> {
  const namespaces = cluster.informer(Namespaces);

  /** Takes the next block, not a freed one, so that a new project cannot read a deleted one's files on a volume. */
  const takeBlock = () =>
    store.write(async ({ db }) => {
      const block = freeBlock(Number((await readSetting(db, "next-uid-block")) ?? 0), namespaces.list());
      if (block === undefined) throw new StatusError("Forbidden", "every range of UIDs belongs to a project");
      await writeSetting(db, "next-uid-block", String(block + 1));
      return block;
    });

  async function allocate(name: string): Promise<Namespace> {
    await namespaces.synced;
    for (let block: number | undefined; ; ) {
      const namespace = await cluster.kube.get(Namespaces, { name });
      if (hasRanges(namespace)) return namespace;
      block ??= await takeBlock();
      const { resourceVersion } = namespace.metadata ?? {};
      const metadata = { resourceVersion, annotations: annotationsFor(block, namespace) };
      const patched = await cluster.kube.patch(Namespaces, { name }, { metadata }).catch(ignore("Conflict"));
      if (patched) return patched;
    }
  }

  return async (name) => {
    const cached = namespaces.get({ name });
    const isCurrent = cached && hasRanges(cached) && !cached.metadata?.deletionTimestamp;
    return isCurrent ? cached : allocations.run(name, () => allocate(name));
  };
}

function needsRanges(namespace: Namespace | undefined): boolean {
  return (
    namespace !== undefined && isProject(namespace) && !namespace.metadata?.deletionTimestamp && !hasRanges(namespace)
  );
}
