import type { LocalReference } from "#core/images/registry-names";
import { keyOf } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { fingerprint } from "#core/support/cache";
import { type ImageHold, ImageHolds } from "./schemas.ts";

// The client's side of declared holds.

/** Declares a hold. Its name comes from the image and the reason, so declaring the same again renews it. */
export async function declareHold(
  client: KubeClient,
  { project, stream, tag, digest }: LocalReference,
  { reason, until }: Pick<ImageHold["spec"], "reason" | "until">,
): Promise<ImageHold> {
  const prefix = stream.replace(/[^a-z0-9]+/g, "-").slice(0, 40);
  const metadata = { namespace: project, name: `${prefix}-${fingerprint([stream, tag, digest, reason]).slice(0, 10)}` };
  const spec = { stream, tag, digest, reason, until };
  return client.create(ImageHolds, { metadata, spec }).catch((error: unknown) => {
    if (!hasReason(error, "AlreadyExists")) throw error;
    return client.patch(ImageHolds, metadata, { spec: { ...spec, digest: digest ?? null, until: until ?? null } });
  });
}

/** Removes the declared holds on an image, or only those with one reason, and gives them. */
export async function withdrawHolds(
  client: KubeClient,
  { project, stream, tag, digest }: LocalReference,
  reason: string | undefined,
): Promise<ImageHold[]> {
  const { items } = await client.list(ImageHolds, { namespace: project });
  const matching = items
    .filter(({ spec }) => spec.stream === stream && (digest ? spec.digest === digest : spec.tag === tag))
    .filter(({ spec }) => reason === undefined || spec.reason === reason);
  for (const hold of matching) await client.delete(ImageHolds, keyOf(hold));
  return matching;
}
