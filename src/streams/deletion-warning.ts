import type { Context } from "../api/context.ts";
import { nameHolders } from "../api/hold-visibility.ts";
import type { Call } from "../api/resource.ts";
import { resolveHolds } from "../images/holds.ts";
import { formatRepository, type RepositoryName } from "../images/registry-names.ts";
import { repositoryOfStream } from "../images/repositories.ts";
import { lastDigestOf } from "../images/tags.ts";

/** Tells someone who deletes a stream, or one tag of it, who uses its images. */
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
