import { resolveHolds } from "#core/images/holds";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { repositoryOfStream } from "#core/images/repositories";
import { lastDigestOf } from "#core/images/tags";
import type { Call } from "#runtime/api/resource";
import { nameHolders } from "#runtime/auth/hold-visibility";
import type { Context } from "#runtime/controller/context";

/** Warns the caller who deletes a stream or a tag that its images are in use, and by what. */
export async function warnOfUsers(
  { store, authority }: Context,
  call: Call,
  name: RepositoryName & { tag?: string },
): Promise<void> {
  const { tag } = name;
  const holds = await store.read(async (db) => {
    const repository = await repositoryOfStream(db, name);
    if (!repository) return [];
    const all = await resolveHolds(db, repository, store.now());
    if (!tag) return all;
    const last = await lastDigestOf(db, repository, tag);
    return all.filter(({ digest }) => digest === last?.digest);
  });
  if (holds.length === 0) return;
  const what = tag ? `the image of ${formatRepository(name)}:${tag}` : `the image stream ${formatRepository(name)}`;
  const isCertain = holds.some(({ guess }) => !guess);
  call.warn(
    `${what} ${isCertain ? "is" : "may be"} in use, and can still be pulled by its users: ${await nameHolders(authority, call.user, holds)}`,
  );
}
