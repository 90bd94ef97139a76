import { keyOf, pathOf } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { Failure, messageOf } from "#core/support/errors";
import { INSTALLED_PREFIX } from "./front-door.ts";
import { type Grant, Grants, Groups, grantName, UserPasswords, Users, UserTokens } from "./schemas.ts";

// What `berth user` asks of the server.

/** A token as `berth user` lists it, without its secret. */
export interface TokenReport {
  id: string;
  user: string;
  createdAt: string | undefined;
  expiresAt: string | undefined;
}

/** A user with their groups, tokens and own grants. */
export interface UserReport {
  name: string;
  groups: string[];
  tokens: TokenReport[];
  grants: Grant[];
}

/** Makes the user if there is none of that name, and gives them one more token. */
export async function addUser(
  client: KubeClient,
  name: string,
  lifetime?: string,
  password?: string,
): Promise<{ token: string; expiresAt?: string; isNew: boolean }> {
  const created = await client.create(Users, { metadata: { name } }).catch(ignore("AlreadyExists"));
  try {
    if (password !== undefined) await setPassword(client, name, password);
    const { status } = await client.create(UserTokens, { spec: { user: name, lifetime } });
    return { token: status?.token ?? "", expiresAt: status?.expiresAt, isNew: created !== undefined };
  } catch (error) {
    throw created ? new Failure(`${name} was added, but has no token: ${messageOf(error)}`) : error;
  }
}

/** Also ends the user's sign-ins, and any pause after failed tries. */
export async function setPassword(client: KubeClient, user: string, password: string): Promise<void> {
  await client.create(UserPasswords, { spec: { user, password } });
}

export async function removePassword(client: KubeClient, name: string): Promise<void> {
  await client.request("DELETE", pathOf(UserPasswords, { name }));
}

export async function listUsers(client: KubeClient): Promise<UserReport[]> {
  const [users, groups, tokens, grants] = await Promise.all([
    client.list(Users),
    client.list(Groups),
    listTokens(client),
    listGrants(client),
  ]);
  return users.items.map(keyOf).map(({ name }) => ({
    name,
    groups: groups.items.filter((group) => group.users.includes(name)).map((group) => keyOf(group).name),
    tokens: tokens.filter(({ user }) => user === name),
    grants: grants.filter((grant) => grant.kind === "User" && [name, INSTALLED_PREFIX + name].includes(grant.name)),
  }));
}

export async function removeUser(client: KubeClient, name: string): Promise<void> {
  await client.request("DELETE", pathOf(Users, { name }));
}

export async function listTokens(client: KubeClient, user?: string): Promise<TokenReport[]> {
  if (user !== undefined) await client.get(Users, { name: user });
  return (await client.list(UserTokens)).items
    .filter(({ spec }) => user === undefined || spec.user === user)
    .map(({ metadata, spec, status }) => ({
      id: metadata?.name ?? "",
      user: spec.user,
      createdAt: metadata?.creationTimestamp,
      expiresAt: status?.expiresAt,
    }));
}

/** Revokes one token, or with no id all of the user's. Returns how many there were. */
export async function revokeTokens(client: KubeClient, user: string, id?: string): Promise<number> {
  const revoked = (await listTokens(client, user)).filter((token) => id === undefined || token.id === id);
  // The id is not repeated, in case the token itself was given.
  if (id !== undefined && revoked.length === 0)
    throw new Failure(`${user} has no token with that id; see berth user tokens`);
  for (const token of revoked) await client.delete(UserTokens, { name: token.id });
  return revoked.length;
}

export async function listGrants(client: KubeClient): Promise<Grant[]> {
  return (await client.list(Grants)).items.map(({ spec }) => spec);
}

export async function grant(client: KubeClient, spec: Grant): Promise<void> {
  await client.create(Grants, { spec });
}

export async function revoke(client: KubeClient, spec: Grant): Promise<void> {
  await client.request("DELETE", pathOf(Grants, { name: grantName(spec) }));
}
