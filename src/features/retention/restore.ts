import { imagesToRestore, restoreStream } from "#core/images/deleted-streams";
import type { Digest } from "#core/images/digest";
import { findImage } from "#core/images/images";
import { formatRepository, type LocalReference } from "#core/images/registry-names";
import { type Repository, repositoriesWith } from "#core/images/repositories";
import { deletedTags, type RestoredImages, restoreImage, restoreTags } from "#core/images/restore";
import { stageImages } from "#core/images/staging";
import { limitsTags } from "#core/images/stream-limits";
import { streamKey, streamTable } from "#core/images/streams";
import { type Actor, currentItem, TAGS_PER_TRANSACTION } from "#core/images/tags";
import { StatusError } from "#core/kinds/status";
import type { Store, Tx } from "#core/store/store";
import { fairPace } from "#core/support/fair-queue";
import { isFinalized } from "#runtime/api/metadata";
import { requireActiveNamespace } from "#runtime/api/namespaces";
import type { Call } from "#runtime/api/resource";
import { authorize } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import type { Context } from "#runtime/controller/context";
import { layersAction, streamAction } from "#services/registry/access";
import { requireRepository } from "#services/streams/repositories";
import { type Restore, type RestoreReport, Restores } from "./restore-schema.ts";
import { isOfLiveProject, parseSelection } from "./selection.ts";

/** Whoever may push to a repository may restore in it. */
export async function restore(context: Context, call: Call, spec: Restore["spec"]): Promise<RestoreReport> {
  const { store, authority, findNamespace } = context;
  const { user } = call;
  const wanted = parseSelection(spec.reference, spec.namespace, context.names);
  const { project, stream, digest } = wanted;
  if (project && stream) await authorize(authority, user, layersAction({ project, stream }, "push"));
  const repositories =
    project && stream
      ? [await requireRepository(context, { project, stream })]
      : await trashesWith(context, call, digest as Digest, spec.namespace);

  const restored: RestoreReport["restored"] = [];
  for (const repository of repositories) {
    await requireActiveNamespace(findNamespace, repository.project, Restores);
    if (!(await streamTable.get(store.db, streamKey(repository))))
      await authorize(authority, user, streamAction("create", repository.project));
    const actor = { user: user.name, via: "restore" };
    const restoring =
      wanted.tag || digest
        ? store.write((tx) => restoreIn(tx, repository, wanted, actor), call)
        : restoreWhole(store, repository, actor, call);
    restored.push({ repository: formatRepository(repository), ...(await restoring) });
  }
  return { restored };
}

/** The repositories of existing projects that have an image in their trash, and that the caller may push to. */
async function trashesWith(context: Context, { user }: Call, digest: Digest, project: string | undefined) {
  const { store, authority } = context;
  const found: Repository[] = [];
  for (const repository of await repositoriesWith(store.db, digest)) {
    if (project && repository.project !== project) continue;
    if ((await findImage(store.db, repository, digest))?.state === "live") continue;
    if (!(await isOfLiveProject(context, repository))) continue;
    if (await authority.allows(user, layersAction(repository, "push"))) found.push(repository);
  }
  if (found.length === 0) throw new StatusError("NotFound", `${digest} is in no trash that you may restore from`);
  return found;
}

async function restoreIn(
  tx: Tx,
  repository: Repository,
  { tag = "", digest }: Partial<LocalReference>,
  actor: Actor,
): Promise<RestoredImages> {
  const name = formatRepository(repository);
  if (digest) {
    const image = await findImage(tx.db, repository, digest);
    if (!image) throw new StatusError("NotFound", `${name} has no ${digest}, nor has its trash; see berth history`);
    if (image.state === "live") throw new StatusError("Conflict", `${name}@${digest} is not in the trash`);
    return restoreImage(tx, repository, digest, actor);
  }
  if (await currentItem(tx.db, repository, tag))
    throw new StatusError("Conflict", `${name}:${tag} is not deleted; to move it back, see berth history and oc tag`);
  const [last] = await deletedTags(tx.db, repository, { tags: [tag] });
  if (!last) throw new StatusError("NotFound", `${name} has never had a tag ${tag}`);
  const restored = await restoreTags(tx, repository, [last], actor);
  if (restored.lostTags.length === 0) return restored;
  throw new StatusError("NotFound", `${name}:${tag} pointed at ${last.digest}, which has left the trash for good`);
}

async function restoreWhole(store: Store, repository: Repository, actor: Actor, call: Call): Promise<RestoredImages> {
  const pace = fairPace(flowOf(call.user));
  const ahead = new Set<Digest>();
  const trashed = await imagesToRestore(store.db, repository, actor, ahead, pace);
  // Each transaction below restores whatever is still in the trash, so the step that this gives is not needed.
  await stageImages(store, repository, trashed, { dryRun: call.dryRun, pace });

  async function step(tx: Tx) {
    if (isFinalized((await streamTable.get(tx.db, streamKey(repository))) ?? {}))
      throw new StatusError("Conflict", `the stream ${formatRepository(repository)} is being deleted; try again`);
    // A limit must judge all the tags while the restore can still be refused.
    const isAtOnce = call.dryRun || limitsTags(tx, repository);
    return restoreStream(tx, repository, actor, isAtOnce ? Number.POSITIVE_INFINITY : TAGS_PER_TRANSACTION);
  }
  const steps: RestoredImages[] = [];
  for (let hasMore = true; hasMore; await pace()) {
    const restored = await store.write(step, call);
    if (restored) steps.push(restored);
    hasMore = Boolean(restored?.hasMore);
  }
  if (steps.length > 0) {
    return {
      stream: steps.some(({ stream }) => stream),
      images: [...new Set([...ahead, ...steps.flatMap(({ images }) => images)])],
      tags: steps.flatMap(({ tags }) => tags),
      lostTags: steps.flatMap(({ lostTags }) => lostTags),
    };
  }
  const latest = (await deletedTags(store.db, repository)).sort((a, b) => b.at - a.at).slice(0, 10);
  const hint = latest.length > 0 ? `; name one of its deleted tags: ${latest.map((one) => one.tag).join(", ")}` : "";
  throw new StatusError("Conflict", `the stream ${formatRepository(repository)} is not deleted${hint}`);
}
