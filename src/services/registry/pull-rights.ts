import type { Secret } from "kubernetes-types/core/v1.js";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import type { Authority, User } from "#runtime/auth/authority";
import { credentialsFor } from "#runtime/registry-client/pull-secrets";
import { layersAction } from "./access.ts";

/** Each login may cost a TokenReview, and a secret's author decides how many it has. */
const MAX_LOGINS = 5;

/** Whether these pull secrets allow a pull. `host` is the node's name for the registry, which selects the login. */
export async function secretsMayPull(
  authority: Authority,
  secrets: Secret[],
  host: string,
  repository: RepositoryName,
): Promise<boolean> {
  const logins = credentialsFor(secrets, host, formatRepository(repository));
  const tokens = [...new Set(logins.map(({ password }) => password))];
  for (const token of tokens.slice(0, MAX_LOGINS)) {
    const user = await authority.authenticate(token);
    if (user && (await authority.allows(user, layersAction(repository, "pull")))) return true;
  }
  return false;
}

export function commandToAllowPull({ name }: User, { project }: RepositoryName): string {
  return `oc policy add-role-to-user system:image-puller ${name} -n ${project}`;
}
