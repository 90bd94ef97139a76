import { isProject } from "#core/images/projects";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { ServiceAccounts } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { Memo } from "#core/support/memo";
import { serviceAccountUser } from "#runtime/auth/service-account";
import type { Context } from "#runtime/controller/context";
import { credentialsFor, listPullSecrets } from "#runtime/registry-client/pull-secrets";
import { layersAction } from "#services/registry/access";
import { secretsMayPull } from "#services/registry/pull-rights";

/** From a project, a guess reaches only what one of its service accounts or pull secrets may pull. From elsewhere, all. */
export type GuessReaches = (namespace: string | undefined, repository: RepositoryName) => Promise<boolean>;

/** Decides how far a guess reaches, for one refresh. If the cluster cannot answer, it throws, and so nothing is pruned. */
export function guessReach({ authority, names, findNamespace }: Context, kube: KubeClient | undefined): GuessReaches {
  const answers = new Memo();

  async function byAccount(namespace: string, repository: RepositoryName): Promise<boolean> {
    const accounts = await answers.once([namespace, "accounts"], async () => {
      const listed = (await kube?.list(ServiceAccounts, { namespace }))?.items ?? [];
      return new Set(["default", ...listed.map((account) => keyOf(account).name)]);
    });
    const pull = layersAction(repository, "pull");
    for (const account of accounts) {
      if (await authority.allows(serviceAccountUser(namespace, account), pull)) return true;
    }
    return false;
  }

  async function bySecret(namespace: string, repository: RepositoryName): Promise<boolean> {
    for (const secret of await answers.once([namespace, "secrets"], () => listPullSecrets(kube, namespace))) {
      const host = names.all.find((name) => credentialsFor([secret], name, formatRepository(repository)).length > 0);
      if (host && (await secretsMayPull(authority, [secret], host, repository))) return true;
    }
    return false;
  }

  return async (namespace, repository) => {
    if (!namespace || namespace === repository.project) return true;
    return answers.once([namespace, formatRepository(repository)], async () => {
      if (!isProject(await findNamespace(namespace))) return true;
      return (await byAccount(namespace, repository)) || bySecret(namespace, repository);
    });
  };
}
