import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { findRepository, type Repository } from "#core/images/repositories";
import { StatusError } from "#core/kinds/status";
import type { Context } from "#runtime/controller/context";

/** The UID of the namespace that has this name now. If there is none it is empty, which nothing stored has. */
export async function projectUidOf({ findNamespace }: Pick<Context, "findNamespace">, name: string): Promise<string> {
  return (await findNamespace(name))?.metadata?.uid ?? "";
}

/** The repository of this name in the project that exists now. It outlives its stream. */
export async function requireRepository(context: Context, name: RepositoryName): Promise<Repository> {
  const projectUid = await projectUidOf(context, name.project);
  const repository = projectUid && (await findRepository(context.store.db, { ...name, projectUid }));
  if (!repository) throw new StatusError("NotFound", `there has been no stream ${formatRepository(name)}`);
  return repository;
}
