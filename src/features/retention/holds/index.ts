import { Gauge } from "prom-client";
import { countHoldersOfDeletedTags } from "#core/images/holds";
import type { Resource } from "#runtime/api/resource";
import { review } from "#runtime/api/review";
import type { Context } from "#runtime/controller/context";
import type { RefreshHolds } from "#services/holds/refresh";
import { reviewHolds } from "./hold-review.ts";
import { imageHoldObjects, imageHoldResource } from "./image-holds.ts";
import { reviewReference } from "./reference-review.ts";
import { HoldReviews, holdReviewSchema, ReferenceReviews, referenceReviewSchema } from "./schemas.ts";

/** Gives the resources of berth.dev that declare and explain holds. */
export function holdApi(context: Context, refreshHolds: RefreshHolds): Resource[] {
  measureDeletedTags(context);
  return [
    imageHoldResource(imageHoldObjects(context)),
    review(HoldReviews, holdReviewSchema, ({ user }, { spec }) => reviewHolds(context, refreshHolds, user, spec)),
    review(ReferenceReviews, referenceReviewSchema, ({ user }, { spec }) => reviewReference(context, user, spec)),
  ];
}

function measureDeletedTags({ store, metrics }: Context): void {
  new Gauge({
    name: "berth_deleted_tag_holders",
    help: "How many holders still name a tag that was deleted.",
    labelNames: ["project", "stream", "tag"],
    registers: [metrics],
    async collect() {
      const counts = await countHoldersOfDeletedTags(store.db, store.now());
      this.reset();
      for (const { holders, ...labels } of counts) this.set(labels, holders);
    },
  });
}
