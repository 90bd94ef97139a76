import { Gauge } from "prom-client";
import type { Context } from "../../api/context.ts";
import { onLeader } from "../../api/leader.ts";
import type { Resource } from "../../api/resource.ts";
import { review } from "../../api/review.ts";
import { countHoldersOfDeletedTags } from "../../images/holds.ts";
import type { RefreshHolds } from "../../services/holds/refresh.ts";
import { HOUR } from "../../support/duration.ts";
import { periodically } from "../../support/periodic.ts";
import { reviewHolds } from "./hold-review.ts";
import { type ImageHoldObjects, imageHoldResource, removeEndedHolds } from "./image-holds.ts";
import { reviewReference } from "./reference-review.ts";
import { HoldReviews, holdReviewSchema, ReferenceReviews, referenceReviewSchema } from "./schemas.ts";

/** Gives the resources of berth.dev that declare and explain holds. */
export function holdApi(context: Context, imageHolds: ImageHoldObjects, refreshHolds: RefreshHolds): Resource[] {
  measureDeletedTags(context);
  onLeader(context, (context) =>
    periodically(context, "removing holds that have ended", HOUR, () => removeEndedHolds(context)),
  );
  return [
    imageHoldResource(imageHolds),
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
