import { apiVersionOf, type KubeObject, keyOf, type ResourceType } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { Tx } from "#core/store/store";
import { Groups, nameProblem, Users } from "#features/users/schemas";
import { groupTable, identityTable, userTable } from "#features/users/tables";
import { nameOf } from "#features/users/tokens";
import { metadataOnCreate } from "#runtime/api/metadata";
import { ADMIN_USER } from "#runtime/auth/authority";

/** Someone for whom an identity provider has vouched. Only the issuer and the subject say who it is. */
export interface ProviderIdentity {
  issuer: string;
  subject: string;
  /** The name for their user, if this is their first sign-in. */
  name: unknown;
  groups: string[];
}

/** Each group becomes a header of every request. */
const MAX_GROUPS = 200;

/** Finds or makes an identity's user, and brings their groups up to date. A group that no Group may be is left out. */
export async function admitIdentity(tx: Tx, identity: ProviderIdentity): Promise<string> {
  const key = { name: nameOf(JSON.stringify([identity.issuer, identity.subject])) };
  const groups = [...new Set(identity.groups)].filter((name) => !nameProblem(name));
  if (groups.length > MAX_GROUPS)
    throw refusal(`the provider gives ${groups.length} groups; the limit is ${MAX_GROUPS}`);
  const known = await identityTable.get(tx.db, key);
  const user = known?.user ?? (await addUser(tx, identity));
  await followGroups(tx, user, known?.groups ?? [], groups);
  await identityTable.put(tx, { metadata: key, user, groups });
  return user;
}

async function addUser(tx: Tx, { issuer, subject, name }: ProviderIdentity): Promise<string> {
  if (typeof name !== "string") throw refusal("the provider gave no user name, or an address that it has not verified");
  const problem = nameProblem(name);
  if (problem) throw refusal(`the provider's user name ${problem}`);
  if (name === ADMIN_USER || (await userTable.get(tx.db, { name })))
    throw refusal(`the name ${name} belongs to another user`);
  await userTable.put(tx, { ...newObject(tx, Users, name), identities: [`${issuer}#${subject}`] });
  return name;
}

/** A membership that the provider never gave is the administrator's, and stays. */
async function followGroups(tx: Tx, user: string, before: string[], now: string[]): Promise<void> {
  const existing = new Map((await groupTable.list(tx.db)).map((group) => [keyOf(group).name, group]));
  for (const name of new Set([...before, ...now])) {
    const group = existing.get(name) ?? { ...newObject(tx, Groups, name), users: [] as string[] };
    const belongs = now.includes(name);
    if (group.users.includes(user) === belongs) continue;
    const users = belongs ? [...group.users, user] : group.users.filter((member) => member !== user);
    await groupTable.put(tx, { ...group, users });
  }
}

function newObject({ now }: Tx, type: ResourceType, name: string): KubeObject {
  return { apiVersion: apiVersionOf(type), kind: type.kind, metadata: metadataOnCreate({ name }, now) };
}

function refusal(why: string): StatusError {
  return new StatusError("Forbidden", why);
}
