import { authorize } from "../api/authority.ts";
import type { Context } from "../api/context.ts";
import type { Call, Resource } from "../api/resource.ts";
import type { Blobs } from "../images/blobs.ts";
import { Pruner, type RetentionDefaults } from "./pruner.ts";
import { review } from "./review.ts";
import { ImagePrunes, imagePruneSchema, type TrashPrune, TrashPrunes, trashPruneSchema } from "./schemas.ts";
import type { RefreshHolds } from "./sight.ts";

/** Gives the resources of berth.dev that prune and explain. */
export async function startRetention(
  context: Context,
  refreshHolds: RefreshHolds,
  blobs: Blobs,
  defaults: RetentionDefaults,
): Promise<Resource[]> {
  const pruner = new Pruner(context, blobs, refreshHolds, defaults);

  async function permitted<Spec extends TrashPrune["spec"]>(call: Call, resource: string, spec: Spec): Promise<Spec> {
    await authorize(context.authority, call.user, {
      verb: "prune",
      group: "berth.dev",
      resource,
      namespace: spec.namespace,
    });
    return { ...spec, confirm: spec.confirm && !call.dryRun };
  }

  return [
    review(ImagePrunes, imagePruneSchema, async (call, { spec }) =>
      pruner.pruneImages(call.user, await permitted(call, "images", spec)),
    ),
    review(TrashPrunes, trashPruneSchema, async (call, { spec }) =>
      pruner.pruneTrash(call.user, await permitted(call, "trash", spec)),
    ),
  ];
}
