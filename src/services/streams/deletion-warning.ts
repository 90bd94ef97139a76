import { type Hold, resolveHolds } from "#core/images/holds";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { type Repository, repositoryOfStream } from "#core/images/repositories";
import { lastImagesOf } from "#core/images/tags";
import { groupBy } from "#core/support/collections";
import type { Call } from "#runtime/api/resource";
import { nameHolders } from "#runtime/auth/hold-visibility";
import type { Context } from "#runtime/controller/context";

const MAX_TAGS_NAMED = 5;

/** Warns the caller who deletes a stream that its images are in use, and by what. */
export async function warnOfUsers(context: Context, call: Call, name: RepositoryName): Promise<void> {
  const { db, now } = context.store;
  const repository = await repositoryOfStream(db, name);
  const holds = repository ? await resolveHolds(db, repository, now()) : [];
  if (holds.length > 0) await warn(context, call, `the image stream ${formatRepository(name)}`, holds);
}

/** Warns the caller who deletes tags that their images are in use, and by what. */
export async function warnOfTagUsers(context: Context, call: Call, repository: Repository, tags: string[]) {
  const { db, now } = context.store;
  const holds = groupBy(await resolveHolds(db, repository, now()), ({ digest }) => digest);
  if (holds.size === 0) return;
  const held = [...(await lastImagesOf(db, repository, tags))].filter(([, { digest }]) => holds.has(digest));
  for (const [tag, { digest }] of held.slice(0, MAX_TAGS_NAMED))
    await warn(context, call, `the image of ${formatRepository(repository)}:${tag}`, holds.get(digest) ?? []);
  if (held.length > MAX_TAGS_NAMED) call.warn(`the images of more tags of ${formatRepository(repository)} are held`);
}

async function warn({ authority }: Context, call: Call, what: string, holds: Hold[]): Promise<void> {
  const isCertain = holds.some(({ guess }) => !guess);
  const users = await nameHolders(authority, call.user, holds);
  call.warn(`${what} ${isCertain ? "is" : "may be"} in use, and can still be pulled by its users: ${users}`);
}
