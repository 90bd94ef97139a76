import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { findRepository, type Repository } from "#core/images/repositories";
import { StatusError } from "#core/kinds/status";
import type { Context } from "#runtime/controller/context";

/** The repository of this name in the project that exists now. It outlives its stream. */
export async function requireRepository({ store, findNamespace }: Context, name: RepositoryName): Promise<Repository> {
  const projectUid = (await findNamespace(name.project))?.metadata?.uid;
  const repository = projectUid && (await findRepository(store.db, { ...name, projectUid }));
  if (!repository) throw new StatusError("NotFound", `there has been no stream ${formatRepository(name)}`);
  return repository;
}
