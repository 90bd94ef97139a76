import { timestamp } from "#core/support/duration";
import type { Feature, FeatureDependencies } from "#runtime/api/feature";
import { review } from "#runtime/api/review";
import { authorize, type User } from "#runtime/auth/authority";
import { requireRepository } from "#services/streams/repositories";
import { type ListProcesses, reviewHealth } from "./health.ts";
import { summarizeImage } from "./image-review.ts";
import {
  ConsoleLinks,
  consoleLinkSchema,
  HealthReviews,
  healthReviewSchema,
  ImageReviews,
  imageReviewSchema,
  TagReviews,
  tagReviewSchema,
} from "./schemas.ts";
import { SealedTokens } from "./sealed-tokens.ts";
import { reviewTags } from "./tag-review.ts";

/** `url` is the server's, if it knows it. With `listProcesses` the console shows the health of the local cluster. */
export type ConsoleDependencies = FeatureDependencies & { url?: string; listProcesses?: ListProcesses };

/** The kinds of berth.dev that the console needs, and that nothing else serves. */
export function feature({ context, cluster, blobs, url, listProcesses }: ConsoleDependencies): Feature {
  const observed = { bytes: blobs.bytes, kube: cluster?.kube, listProcesses };
  const { store, authority } = context;
  const links = new SealedTokens(store, "link");

  async function readable(user: User, { namespace, stream }: { namespace: string; stream: string }) {
    const action = { verb: "get", group: "image.openshift.io", resource: "imagestreams", namespace, name: stream };
    await authorize(authority, user, action);
    return requireRepository(context, { project: namespace, stream });
  }

  const resources = [
    review(ConsoleLinks, consoleLinkSchema, async (call, { spec }) => ({
      url,
      expiresAt: timestamp(await links.add(call.user.name, spec, call)),
    })),
    review(TagReviews, tagReviewSchema, async ({ user }, { spec }) => {
      const repository = await readable(user, spec);
      return store.read((db) => reviewTags(db, repository, spec));
    }),
    review(ImageReviews, imageReviewSchema, async ({ user }, { spec }) => {
      const repository = await readable(user, spec);
      const images = [];
      for (const digest of new Set(spec.digests))
        images.push(await store.read((db) => summarizeImage(db, repository, digest)));
      return { images: images.filter(Boolean) };
    }),
    review(HealthReviews, healthReviewSchema, ({ user }) => reviewHealth(context, observed, user)),
  ];
  return { resources };
}
