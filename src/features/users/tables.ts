import { type KubeObject, qualifiedName } from "#core/kinds/objects";
import { ObjectTable } from "#core/store/objects";
import type { Db } from "#core/store/tables";
import { type Group, Groups, type UserObject, Users, type UserToken, UserTokens } from "./schemas.ts";

export const userTable = new ObjectTable<UserObject>(qualifiedName(Users));
export const groupTable = new ObjectTable<Group>(qualifiedName(Groups));
export const tokenTable = new ObjectTable<UserToken>(qualifiedName(UserTokens));
/** A security context constraint may name its users itself, with no binding. */
export const sccTable = new ObjectTable<KubeObject & { users?: string[] }>(
  "securitycontextconstraints.security.openshift.io",
);

/** The User of a caller's name. With a prefix, a name that lacks it is the cluster's own. */
export async function storedUser(db: Db, name: string, prefix: string): Promise<UserObject | undefined> {
  return name.startsWith(prefix) ? userTable.get(db, { name: name.slice(prefix.length) }) : undefined;
}

// No API serves the tables below.

/** A key that scrypt derived from a password, with what it takes to derive it again. */
export interface PasswordHash {
  salt: string;
  cost: { N: number; r: number; p: number };
  key: string;
}

/** The failed tries since the last sign-in, and the time of the latest. */
export interface Failures {
  count: number;
  at: number;
}

/** Named after its user. */
export interface StoredPassword extends KubeObject {
  hash: PasswordHash;
  failures?: Failures;
  /** Where the user last signed in from. Failures from there count here instead. */
  lastUsed?: { address: string; failures?: Failures };
}

/** An authorization code, named by its hash. Once it is redeemed, `token` names the token that it gave. */
export interface StoredCode extends KubeObject {
  user: string;
  client: string;
  redirectUri: string;
  challenge?: string;
  expiresAt: number;
  token?: string;
}

/** Named by a hash of its issuer and subject. `groups` are those that the provider last gave. */
export interface StoredIdentity extends KubeObject {
  user: string;
  groups: string[];
}

export const passwordTable = new ObjectTable<StoredPassword>("passwords.berth.dev");
export const codeTable = new ObjectTable<StoredCode>("authorizationcodes.berth.dev");
export const identityTable = new ObjectTable<StoredIdentity>("identities.berth.dev");
