import type { Secret } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import { Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { keyOf } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { Memo } from "#core/support/memo";
import { serviceAccountUser } from "#runtime/auth/service-account";
import type { Context } from "#runtime/controller/context";
import { credentialsFor, PULL_SECRET_TYPES } from "#runtime/registry-client/pull-secrets";
import { layersAction } from "#services/registry/access";
import { secretsMayPull } from "#services/registry/pull-rights";

/** Decides how far a guess reaches, for one refresh. If the cluster cannot answer, it throws, and so nothing is pruned. */
export class PullRights {
  readonly #context: Context;
  readonly #kube: KubeClient | undefined;
  readonly #answers = new Memo();

  constructor(context: Context, kube: KubeClient | undefined) {
    this.#context = context;
    this.#kube = kube;
  }

  /** From a project, only to what one of its service accounts or pull secrets may pull. From elsewhere, to all. */
  async reach(namespace: string | undefined, repository: RepositoryName): Promise<boolean> {
    if (!namespace || namespace === repository.project) return true;
    return this.#answers.once([namespace, formatRepository(repository)], async () => {
      if (!isProject(await this.#context.findNamespace(namespace))) return true;
      return (await this.#byAccount(namespace, repository)) || this.#bySecret(namespace, repository);
    });
  }

  async #byAccount(namespace: string, repository: RepositoryName): Promise<boolean> {
    const accounts = await this.#answers.once([namespace, "accounts"], async () => {
      const listed = (await this.#kube?.list(ServiceAccounts, { namespace }))?.items ?? [];
      return new Set(["default", ...listed.map((account) => keyOf(account).name)]);
    });
    const pull = layersAction(repository, "pull");
    for (const account of accounts) {
      if (await this.#context.authority.allows(serviceAccountUser(namespace, account), pull)) return true;
    }
    return false;
  }

  async #bySecret(namespace: string, repository: RepositoryName): Promise<boolean> {
    const { authority, names } = this.#context;
    for (const secret of await this.#answers.once([namespace, "secrets"], () => this.#pullSecrets(namespace))) {
      const host = names.all.find((name) => credentialsFor([secret], name, formatRepository(repository)).length > 0);
      if (host && (await secretsMayPull(authority, [secret], host, repository))) return true;
    }
    return false;
  }

  async #pullSecrets(namespace: string): Promise<Secret[]> {
    const lists = PULL_SECRET_TYPES.map((type) =>
      this.#kube?.list(Secrets, { namespace, fieldSelector: `type=${type}` }),
    );
    return (await Promise.all(lists)).flatMap((list) => list?.items ?? []);
  }
}
