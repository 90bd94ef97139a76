import type { Digest } from "#core/images/digest";
import { listTagsEver } from "#core/images/hold-lookups";
import type { LocalReference } from "#core/images/registry-names";
import { type Repository, repositoriesWith, repositoryOfStream } from "#core/images/repositories";
import type { User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { layersAction } from "#services/registry/access";
import { allowedAmong, isOfLiveProject, parseSelection, repositoriesIn } from "../selection.ts";
import type { ReferenceReview } from "./schemas.ts";

/** Tells a client what a reference means, and enough of the registry to search its own files. */
export async function reviewReference(
  context: Context,
  user: User,
  { reference, namespace }: ReferenceReview["spec"],
): Promise<NonNullable<ReferenceReview["status"]>> {
  const { store, names } = context;
  const common = { names: [...names.all], shortNames: names.shortNames };
  const pullable = (repositories: Repository[]) =>
    allowedAmong(context, user, repositories, (one) => layersAction(one, "pull"));
  if (reference === undefined) {
    const repositories = await pullable(await repositoriesIn(context, undefined));
    return { ...common, images: [], repositories: repositories.map(({ project, stream }) => ({ project, stream })) };
  }

  const { project, stream, tag, digest } = parseSelection(reference, namespace, names);
  if (!project || !stream) return { ...common, images: await imagesWith(context, user, digest, namespace) };
  const repository = tag || digest ? undefined : await repositoryOfStream(store.db, { project, stream });
  const [visible] = await pullable(repository ? [repository] : []);
  // With neither tag nor digest it means `latest`, as in a pod.
  const images = [{ project, stream, tag: digest ? tag : (tag ?? "latest"), digest }];
  return { ...common, images, tags: visible && (await listTagsEver(store.db, visible)) };
}

async function imagesWith(context: Context, user: User, digest: Digest | undefined, namespace: string | undefined) {
  const { store, authority } = context;
  const images: LocalReference[] = [];
  const having = new Set((digest ? await repositoriesWith(store.db, digest) : []).map(({ id }) => id));
  for (const repository of await repositoriesIn(context, namespace)) {
    if (!having.has(repository.id)) continue;
    if (!(await isOfLiveProject(context, repository))) continue;
    const image = { project: repository.project, stream: repository.stream, digest };
    if (await authority.allows(user, layersAction(image, "pull"))) images.push(image);
  }
  return images;
}
