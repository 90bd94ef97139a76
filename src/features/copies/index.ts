import { Gauge } from "prom-client";
import { type CopyRecord, copyTable } from "#core/images/copies";
import { Pods } from "#core/kinds/kubernetes";
import { apiVersionOf, type KubeObject } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import { parseDuration } from "#core/support/duration";
import { pacer } from "#core/support/pace";
import { periodically } from "#core/support/periodic";
import type { NameResolver } from "#features/admission/names/resolver";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import type { Resource } from "#runtime/api/resource";
import { StoredReader } from "#runtime/api/stored-reader";
import type { Context } from "#runtime/controller/context";
import { onCluster } from "#runtime/controller/leader";
import { Budget } from "./budget.ts";
import type { Copies } from "./copies.ts";
import { startCopyController } from "./copy-controller.ts";
import { ImportBudget } from "./import-budget.ts";
import { briefOf, startPodController } from "./pod-controller.ts";
import { ImageCopies, type ImageCopy, imageCopySchema } from "./schema.ts";
import { startUseController } from "./use-controller.ts";

type Dependencies = FeatureDependencies<Cluster> & { copies?: Copies; imageNames: { resolver: NameResolver } };

export function feature({ context, config, blobs, copies, imageNames }: Dependencies): Feature {
  if (!copies) return {};
  const { checkEvery, keepYoungerThan } = config.retention;
  const controllers = onCluster((context, cluster) => {
    const budget = new Budget(context, blobs, copies.settings.budget);
    const pods = cluster.informer(Pods, { trim: briefOf });
    const imports = new ImportBudget(context.store, blobs.bytes);
    startUseController(context, cluster, { copies, resolver: imageNames.resolver, imports }, pods);
    startPodController(
      context,
      cluster,
      copies,
      pods,
      startCopyController(context, cluster, { copies, blobs, budget }),
    );
    measure(context, copies, budget);
    void periodically(context, "moving unused copies to the trash", parseDuration(checkEvery), () =>
      budget.trashUnused(parseDuration(keepYoungerThan)),
    );
  });
  return { resources: [copyResource(context, copies)], controllers: [controllers] };
}

/** The records, as far as users need to know them. Only the server writes them. */
function copyResource({ store }: Context, copies: Copies): Resource<ImageCopy> {
  async function present(stored: KubeObject): Promise<ImageCopy> {
    const record = stored as CopyRecord;
    const type = { apiVersion: apiVersionOf(ImageCopies), kind: ImageCopies.kind };
    return { ...type, metadata: record.metadata, spec: { image: record.image }, status: await copies.statusOf(record) };
  }
  const reader = new StoredReader(ImageCopies, store, (_, stored) => present(stored));
  return {
    type: ImageCopies,
    schema: imageCopySchema,
    storage: {
      get: (call) => reader.get(call),
      list: (call, query) => reader.list(call, query),
      async *watch(call, query) {
        for await (const { type, object } of reader.watch(call, query))
          yield { type, object: type === "DELETED" ? await present(object) : object };
      },
    },
    columns: [
      { name: "Image", cell: ({ spec }) => spec.image },
      { name: "State", cell: ({ status }) => status.state },
      { name: "Message", cell: ({ status }) => status.message ?? "" },
    ],
  };
}

function measure({ store, metrics, signal }: Context, copies: Copies, budget: Budget): void {
  new Gauge({
    name: "berth_copies",
    help: "The outside images that projects need, by how well they are kept.",
    labelNames: ["state"],
    registers: [metrics],
    async collect() {
      const counts = { Kept: 0, OnlyCopy: 0, Copying: 0, NotKept: 0, Unused: 0 };
      const pace = pacer(signal);
      for (const record of await copyTable.list(store.db)) {
        counts[(await copies.statusOf(record)).state]++;
        await pace();
      }
      for (const [state, count] of Object.entries(counts)) this.set({ state }, count);
    },
  });
  new Gauge({
    name: "berth_copies_bytes",
    help: "The space that kept copies take, and the most that they may.",
    labelNames: ["of"],
    registers: [metrics],
    async collect() {
      const { used, limit } = await budget.measure().catch(() => ({ used: Number.NaN, limit: Number.NaN }));
      this.set({ of: "used" }, used);
      this.set({ of: "budget" }, limit);
    },
  });
}
