import { type HistoryEvent, readEvents } from "#core/images/history";
import { findImage } from "#core/images/images";
import { PLATFORM_PROJECT } from "#core/images/projects";
import { formatPulled, formatRepository, type LocalReference } from "#core/images/registry-names";
import { findRepository, type Repository } from "#core/images/repositories";
import { lastDigestOf, listTags } from "#core/images/tags";
import { timestamp } from "#core/support/duration";
import { sh } from "#core/support/shell";
import type { User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { credentialsFor } from "#runtime/registry-client/pull-secrets";
import { isPullFault } from "#services/pull-check/image-fault";
import { admits, checkOwnImage, type OwnContent } from "#services/pull-check/own-registry";
import { layersAction } from "#services/registry/access";
import type { LoginResult, PullQuery, PullQueryReply, PullQueryResult } from "./pull-query.ts";

const MAX_TAGS = 10_000;
const EVENTS_READ = 50;
const PLATFORM_NOTE = "It is a platform image: berth down and berth up, or berth install, push it again.";
const REMOVALS: Partial<Record<HistoryEvent["action"], string>> = {
  deleted: "deleted",
  pruned: "pruned",
  expired: "removed from the trash",
  purged: "destroyed",
};

/** Checks an image in Berth's own registry, and tells a user no more than `skopeo` and `berth history` would. */
export async function queryOwnRegistry(
  context: Context,
  content: OwnContent,
  user: User,
  image: LocalReference,
  query: PullQuery,
): Promise<PullQueryResult> {
  const { authority, store } = context;
  const name = formatRepository(image);
  const pull = layersAction(image, "pull");
  if (!(await authority.allows(user, pull))) return { notAsked: `${user.name} may not pull from ${name}` };

  const { login, isAdmitted } = await tryLogin(context, image, query);
  const found = await checkOwnImage(context, content, image, query.platform ? [query.platform] : []);
  if (!isAdmitted) return { login, fault: { cause: "auth-failed", summary: `the pod may not pull from ${name}` } };
  const fault = found && isPullFault(found) ? { cause: found.cause, summary: found.summary } : undefined;
  if (!found?.lost && found?.cause !== "tag-deleted") return { login, fault };

  const projectUid = (await context.findNamespace(image.project))?.metadata?.uid ?? "";
  const repository = await findRepository(store.db, { ...image, projectUid });
  if (!repository) return { login, fault: { cause: "repository-not-found-or-denied", summary: `there is no ${name}` } };
  const maySeeHistory = await authority.allows(user, { ...pull, subresource: undefined });
  return {
    login,
    // A deleted tag resolves only for workloads that named it before the deletion, which this pod may not have.
    fault: fault ?? { cause: "tag-not-found", summary: `${name} has no tag ${image.tag}` },
    tags: await listTags(store.db, repository, "", MAX_TAGS),
    ...(maySeeHistory ? await removalHistory(context, repository, image) : {}),
  };
}

async function tryLogin(
  context: Context,
  image: LocalReference,
  { image: { registry = "" }, secrets }: PullQuery,
): Promise<{ login: LoginResult; isAdmitted: boolean }> {
  if (!secrets) return { login: "unread", isAdmitted: true };
  const isAdmitted = await admits(context, secrets, registry, image);
  if (credentialsFor(secrets, registry, formatRepository(image)).length === 0) return { login: "none", isAdmitted };
  return { login: isAdmitted ? "accepted" : "refused", isAdmitted };
}

async function removalHistory(
  { store: { db } }: Context,
  repository: Repository,
  image: LocalReference,
): Promise<Pick<PullQueryReply, "history" | "restore">> {
  const tag = image.digest ? undefined : image.tag;
  const digest = image.digest ?? (await lastDigestOf(db, repository, tag ?? ""))?.digest;
  if (!digest) return {};
  const events = await readEvents(db, repository, { digest }, EVENTS_READ);
  const ofTag = events.findLast((event) => event.tag !== undefined && event.tag === (tag ?? event.tag));
  const ofImage = events.findLast((event) => event.tag === undefined);
  const state = (await findImage(db, repository, digest))?.state;
  const isRestorable = state !== undefined && (tag ? ofTag?.action === "deleted" : state !== "live");
  const history = [ofTag, ofImage].flatMap((event) => (event && describeRemoval(event)) ?? []);
  if (image.project === PLATFORM_PROJECT) history.push(PLATFORM_NOTE);
  return {
    history,
    restore: isRestorable ? sh`berth restore ${formatPulled(image)}` : undefined,
  };
}

function describeRemoval({ action, tag, user, at, via }: HistoryEvent): string | undefined {
  const what = tag === undefined ? "The image" : `The tag ${tag}`;
  return REMOVALS[action] && `${what} was ${REMOVALS[action]} by ${user} at ${timestamp(at)} (via ${via}).`;
}
