import { createHash, randomBytes } from "node:crypto";
import { apiVersionOf, keyOf } from "#core/kinds/objects";
import { ESSENTIAL } from "#core/store/group-commit";
import { ReadCache } from "#core/store/read-cache";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { DAY, parseDuration, SECOND, timestamp } from "#core/support/duration";
import { unlessDiskFull } from "#core/support/errors";
import { invalid, notFound } from "#runtime/api/errors";
import { metadataOnCreate } from "#runtime/api/metadata";
import type { Resource } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import { ago } from "#runtime/api/views";
import type { User } from "#runtime/auth/authority";
import { PEOPLE } from "#runtime/auth/roles";
import type { Context } from "#runtime/controller/context";
import type { FrontDoor } from "./front-door.ts";
import { Users, type UserToken, UserTokens, userTokenSchema } from "./schemas.ts";
import { codeTable, groupTable, passwordTable, type StoredCode, tokenTable, userTable } from "./tables.ts";

/** `oc logout` puts a token in a URL unless it starts with "sha256~". */
const PREFIX = "sha256~berth-";
const MAX_LIFETIME_DAYS = 3650;
/** One more sign-in ends a user's oldest. */
export const SIGN_INS_PER_USER = 200;

export function isUserToken(token: string): boolean {
  return token.startsWith(PREFIX);
}

/** A token is 256 random bits, so a fast hash is as good as a slow one. */
export function nameOf(token: string): string {
  return createHash("sha256").update(token).digest("hex").slice(0, 32);
}

/** The name by which `oc logout` deletes a token. */
function oauthNameOf(token: string): string {
  return `sha256~${createHash("sha256").update(token.slice("sha256~".length)).digest("base64url")}`;
}

function newToken(): string {
  return PREFIX + randomBytes(32).toString("base64url");
}

export function hasExpired({ status }: UserToken, now: number): boolean {
  return status?.expiresAt !== undefined && Date.parse(status.expiresAt) <= now;
}

/** Finds whose a token is, from the store alone. One from a sign-in counts only while there is a front door. */
export function tokenAuthenticator(
  store: Store,
  frontDoor: FrontDoor | undefined,
): (token: string) => Promise<User | undefined> {
  const cache = new ReadCache<{ token: UserToken; user: User }>(store, 4 * 1024 * 1024);
  const topics = [tokenTable, userTable, groupTable].map(({ topic }) => topic);
  return async (token) => {
    const name = nameOf(token);
    const found = await cache.get(name, async () => {
      const value = await store.read((db) => readHolder(db, name, frontDoor?.prefix ?? ""));
      return value && { value, topics };
    });
    if (!found || hasExpired(found.token, store.now()) || (found.token.status?.client && !frontDoor)) return undefined;
    if (!found.token.status?.oauthName) await store.write((tx) => addOauthName(tx, token)).catch(unlessDiskFull);
    return found.user;
  };
}

/** An earlier release stored tokens without it, and only the token itself gives it. */
async function addOauthName(tx: Tx, token: string): Promise<void> {
  const stored = await tokenTable.get(tx.db, { name: nameOf(token) });
  if (stored) await tokenTable.put(tx, { ...stored, status: { ...stored.status, oauthName: oauthNameOf(token) } });
}

async function readHolder(
  db: Db,
  tokenName: string,
  prefix: string,
): Promise<{ token: UserToken; user: User } | undefined> {
  const token = await tokenTable.get(db, { name: tokenName });
  if (!token) return undefined;
  const name = token.spec.user;
  const { metadata } = (await userTable.get(db, { name })) ?? {};
  if (!metadata || metadata.deletionTimestamp) return undefined;
  const groups = (await groupTable.list(db))
    .filter((group) => group.users.includes(name) && !group.metadata?.deletionTimestamp)
    .map((group) => prefix + keyOf(group).name);
  return {
    token,
    user: { name: prefix + name, uid: metadata.uid, groups: [...groups, PEOPLE, "system:authenticated"] },
  };
}

/** Removes the tokens that match, and returns how many there were. */
export async function removeTokens(tx: Tx, matches: (token: UserToken) => boolean): Promise<number> {
  const tokens = (await tokenTable.list(tx.db)).filter(matches);
  for (const token of tokens) await tokenTable.remove(tx, keyOf(token));
  return tokens.length;
}

/** Stores a new token for a user who has signed in, and clears away those that have expired. */
export async function addSignInToken(
  tx: Tx,
  { user, client, redirectUri }: { user: string; client: string; redirectUri?: string },
  lifetimeMs: number,
): Promise<string> {
  const signIns = (await tokenTable.list(tx.db)).filter(({ status }) => status?.client);
  const surplus = signIns
    .filter(({ spec }) => spec.user === user)
    .sort((a, b) => Number(b.metadata?.resourceVersion) - Number(a.metadata?.resourceVersion))
    .slice(SIGN_INS_PER_USER - 1);
  for (const old of [...surplus, ...signIns.filter((one) => hasExpired(one, tx.now))])
    await tokenTable.remove(tx, keyOf(old));

  const token = newToken();
  await tokenTable.put(tx, {
    apiVersion: apiVersionOf(UserTokens),
    kind: UserTokens.kind,
    metadata: metadataOnCreate({ name: nameOf(token) }, tx.now),
    spec: { user },
    status: { expiresAt: endOf(lifetimeMs, tx.now), oauthName: oauthNameOf(token), client, redirectUri },
  });
  return token;
}

/** Revokes a token if this client got it by a sign-in. */
export async function revokeSignIn(store: Store, token: string, client: string): Promise<void> {
  const key = { name: nameOf(token) };
  if ((await tokenTable.get(store.db, key))?.status?.client === client)
    await store.write((tx) => tokenTable.remove(tx, key), ESSENTIAL);
}

/** Revokes the codes and the tokens that a user got by signing in. */
export async function endSignIns(tx: Tx, user: string): Promise<void> {
  await removeTokens(tx, ({ spec, status }) => spec.user === user && status?.client !== undefined);
  await removeCodes(tx, (code) => code.user === user);
}

export async function removeCodes(tx: Tx, matches: (code: StoredCode) => boolean): Promise<void> {
  for (const code of (await codeTable.list(tx.db)).filter(matches)) await codeTable.remove(tx, keyOf(code));
}

/** Removes every password, code and token, and returns how many tokens there were. */
export async function removeAllCredentials(tx: Tx): Promise<number> {
  for (const table of [passwordTable, codeTable])
    for (const object of await table.list(tx.db)) await table.remove(tx, keyOf(object));
  return removeTokens(tx, () => true);
}

export function tokenResource(context: Context): Resource<UserToken> {
  const stored = new StoredObjects(UserTokens, context, {
    async onCreate(tx, { spec: { user } }) {
      if (!(await userTable.get(tx.db, { name: user }))) throw notFound(Users, user);
      await removeTokens(tx, (token) => token.spec.user === user && hasExpired(token, tx.now));
    },
    // A code that is still to be redeemed would give its holder a new token.
    onRemove: (tx, { spec }) => removeCodes(tx, ({ user, token }) => user === spec.user && !token),
  });
  return {
    type: UserTokens,
    schema: userTokenSchema,
    selectableFields: ["spec.user"],
    columns: [
      { name: "User", cell: ({ spec }) => spec.user },
      { name: "Created", cell: ({ metadata }) => ago(metadata?.creationTimestamp) },
      { name: "Expires", cell: ({ status }) => status?.expiresAt ?? "never" },
    ],
    storage: {
      get: (call) => stored.get(call),
      list: (call, query) => stored.list(call, query),
      // With no finalizer, nothing can put off a revocation.
      delete: (call, { preconditions }) => stored.delete(call, { preconditions }),

      async create(call, { metadata: { labels, annotations } = {}, spec }) {
        const token = newToken();
        const status = { expiresAt: expiryOf(spec.lifetime, context.store.now()), oauthName: oauthNameOf(token) };
        const metadata = { name: nameOf(token), labels, annotations };
        return { ...(await stored.create(call, { metadata, spec, status })), status: { ...status, token } };
      },
    },
  };
}

function expiryOf(lifetime: string | undefined, now: number): string | undefined {
  if (lifetime === undefined) return undefined;
  const ms = parseDuration(lifetime);
  if (ms >= SECOND && ms <= MAX_LIFETIME_DAYS * DAY) return endOf(ms, now);
  throw invalid(UserTokens, "", [{ field: "spec.lifetime", message: `must be from 1s to ${MAX_LIFETIME_DAYS}d` }]);
}

function endOf(lifetimeMs: number, now: number): string {
  return timestamp(Math.ceil((now + lifetimeMs) / SECOND) * SECOND);
}
