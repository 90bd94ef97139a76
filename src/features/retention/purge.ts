import { isDigest } from "#core/images/digest";
import { purgeImage, untagAhead } from "#core/images/purge";
import { formatRepository } from "#core/images/registry-names";
import { StatusError } from "#core/kinds/status";
import { messageOf } from "#core/support/errors";
import { pacer } from "#core/support/pace";
import { badRequest } from "#runtime/api/errors";
import type { Call } from "#runtime/api/resource";
import { authorize } from "#runtime/auth/authority";
import { redactorFor } from "#runtime/auth/hold-visibility";
import { warnAbout } from "./events.ts";
import { reportHold } from "./holds/hold-review.ts";
import type { PrunerDependencies } from "./pruner.ts";
import type { ImagePurge, PurgeReport } from "./purge-schema.ts";

/** No role grants this, so only those who may do everything have it. */
const PURGE = { verb: "purge", group: "berth.dev", resource: "images" };

/** Destroys an image whatever holds it, as for a leaked secret. It goes on even if holds cannot be refreshed. */
export async function purge(
  parts: PrunerDependencies,
  call: Call,
  { digest, force }: ImagePurge["spec"],
): Promise<PurgeReport> {
  const { context, cluster, blobs, refreshHolds } = parts;
  const { store, authority, signal } = context;
  await authorize(authority, call.user, PURGE);
  if (!isDigest(digest)) throw badRequest(`"${digest}" is not a whole sha256 or sha512 digest`);
  const unseen = await refreshHolds(call.user).catch(messageOf);

  const dryRun = call.dryRun || !force;
  const actor = { user: call.user.name, via: "forced deletion" };
  const untagged = dryRun ? undefined : await untagAhead(store, digest, actor, pacer(signal));
  const { repositories, shared } = await store.write((tx) => purgeImage(tx, digest, actor, { dryRun }), {
    dryRun,
    essential: true,
  });
  if (repositories.length === 0) throw new StatusError("NotFound", `no repository has ${digest}, nor has its trash`);
  if (!dryRun) {
    await blobs.collect(pacer(signal));
    for (const { repository, holds } of repositories) {
      const message = `${actor.user} destroyed ${digest} by force, despite ${holds.length} holds.`;
      await warnAbout(context, cluster, repository, "ImagePurged", message);
    }
  }
  const overridden = repositories.flatMap(({ holds }) => holds);
  const redact = await redactorFor(authority, call.user, overridden);
  return {
    dryRun,
    repositories: repositories.map(({ repository, images, tags }) => ({
      repository: formatRepository(repository),
      images,
      tags: [...(untagged?.get(repository.id) ?? []), ...tags].sort(),
    })),
    holds: repositories.flatMap(({ repository, holds }) => holds.map((hold) => reportHold(repository, redact(hold)))),
    sharedBlobs: shared,
    unseen: unseen ?? undefined,
  };
}
