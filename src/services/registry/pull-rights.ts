import type { Secret } from "kubernetes-types/core/v1.js";
import { formatRepository, type RepositoryName } from "#core/images/registry-names";
import type { Authority, User } from "#runtime/auth/authority";
import { credentialsFor } from "#runtime/registry-client/pull-secrets";
import { layersAction } from "./access.ts";

/** Each may cost a TokenReview, and whoever writes a secret decides how many there are. */
const MAX_LOGINS = 5;

/** Whether these pull secrets open a repository. `host` is the name by which a node asks for it, and finds its login. */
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
