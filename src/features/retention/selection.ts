import { isDigest } from "#core/images/digest";
import { parseReference } from "#core/images/reference";
import type { LocalReference, RegistryNames } from "#core/images/registry-names";
import { listRepositories, type Repository } from "#core/images/repositories";
import { Namespaces } from "#core/kinds/kubernetes";
import { fairPace } from "#core/support/fair-queue";
import { badRequest, notFound } from "#runtime/api/errors";
import { type Action, filterAllowed, type User } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import type { Context } from "#runtime/controller/context";

/** Reads a digest, or `[registry/][project/]stream[:tag][@digest]`. With no tag it means the whole stream. */
export function parseSelection(
  text: string,
  namespace: string | undefined,
  names: RegistryNames,
): Partial<LocalReference> {
  if (isDigest(text)) return { digest: text };
  const { registry, path, tag, digest } = parseReference(text);
  if (registry && !names.all.includes(registry)) throw badRequest(`${registry} is not a name of this registry`);
  const [stream, project = namespace, deeper] = path.split("/").reverse();
  if (!project || deeper)
    throw badRequest(`"${text}" does not name an image: write project/stream, or give a project with -n`);
  return { project, stream, tag, digest };
}

/** The repositories of one project, or all of them, those of deleted projects included. */
export async function repositoriesIn(
  { store, findNamespace }: Context,
  project: string | undefined,
): Promise<Repository[]> {
  if (project === undefined) return listRepositories(store.db);
  const uid = (await findNamespace(project))?.metadata?.uid;
  if (!uid) throw notFound(Namespaces, project);
  return listRepositories(store.db, uid);
}

/** False for what a deleted project left, even if there is a new project of its name. */
export async function isOfLiveProject({ findNamespace }: Context, repository: Repository): Promise<boolean> {
  return (await findNamespace(repository.project))?.metadata?.uid === repository.projectUid;
}

/** The repositories on which a user may act. Those of a deleted project need the right in all projects. */
export async function allowedAmong(
  context: Context,
  user: User,
  repositories: Repository[],
  actionOn: (repository: Repository) => Action,
): Promise<Repository[]> {
  const asked: { repository: Repository; action: Action }[] = [];
  const pace = fairPace(flowOf(user));
  for (const repository of repositories) {
    await pace();
    const scope = (await isOfLiveProject(context, repository)) ? {} : { namespace: undefined };
    asked.push({ repository, action: { ...actionOn(repository), ...scope } });
  }
  const allowed = await filterAllowed(context.authority, user, asked, ({ action }) => action);
  return allowed.map(({ repository }) => repository);
}
