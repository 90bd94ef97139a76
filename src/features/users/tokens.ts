import { createHash, randomBytes } from "node:crypto";
import { keyOf } from "#core/kinds/objects";
import { ReadCache } from "#core/store/read-cache";
import type { Store, Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { DAY, parseDuration, SECOND, timestamp } from "#core/support/duration";
import { invalid, notFound } from "#runtime/api/errors";
import type { Resource } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import { ago } from "#runtime/api/views";
import type { User } from "#runtime/auth/authority";
import { PEOPLE } from "#runtime/auth/roles";
import type { Context } from "#runtime/controller/context";
import { Users, type UserToken, UserTokens, userTokenSchema } from "./schemas.ts";
import { groupTable, tokenTable, userTable } from "./tables.ts";

/** `oc logout` puts a token in a URL unless it starts with "sha256~". */
const PREFIX = "sha256~berth-";
const MAX_LIFETIME_DAYS = 3650;

export function isUserToken(token: string): boolean {
  return token.startsWith(PREFIX);
}

/** A token is 256 random bits, so a fast hash is as good as a slow one. */
function nameOf(token: string): string {
  return createHash("sha256").update(token).digest("hex").slice(0, 32);
}

function hasExpired({ status }: UserToken, now: number): boolean {
  return status?.expiresAt !== undefined && Date.parse(status.expiresAt) <= now;
}

/** Finds whose a token is, from the store alone. */
export function tokenAuthenticator(store: Store): (token: string) => Promise<User | undefined> {
  const cache = new ReadCache<{ token: UserToken; user: User }>(store, 4 * 1024 * 1024);
  const topics = [tokenTable, userTable, groupTable].map(({ topic }) => topic);
  return async (token) => {
    const name = nameOf(token);
    const found = await cache.get(name, async () => {
      const value = await store.read((db) => readHolder(db, name));
      return value && { value, topics };
    });
    return found && !hasExpired(found.token, store.now()) ? found.user : undefined;
  };
}

async function readHolder(db: Db, tokenName: string): Promise<{ token: UserToken; user: User } | undefined> {
  const token = await tokenTable.get(db, { name: tokenName });
  if (!token) return undefined;
  const name = token.spec.user;
  const { metadata } = (await userTable.get(db, { name })) ?? {};
  if (!metadata || metadata.deletionTimestamp) return undefined;
  const groups = (await groupTable.list(db))
    .filter((group) => group.users.includes(name) && !group.metadata?.deletionTimestamp)
    .map((group) => keyOf(group).name);
  return { token, user: { name, uid: metadata.uid, groups: [...groups, PEOPLE, "system:authenticated"] } };
}

/** Removes the tokens that match, and returns how many there were. */
export async function removeTokens(tx: Tx, matches: (token: UserToken) => boolean): Promise<number> {
  const tokens = (await tokenTable.list(tx.db)).filter(matches);
  for (const token of tokens) await tokenTable.remove(tx, keyOf(token));
  return tokens.length;
}

export function tokenResource(context: Context): Resource<UserToken> {
  const stored = new StoredObjects(UserTokens, context, {
    async onCreate(tx, { spec: { user } }) {
      if (!(await userTable.get(tx.db, { name: user }))) throw notFound(Users, user);
      await removeTokens(tx, (token) => token.spec.user === user && hasExpired(token, tx.now));
    },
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
        const token = PREFIX + randomBytes(32).toString("base64url");
        const status = { expiresAt: expiryOf(spec.lifetime, context.store.now()) };
        const metadata = { name: nameOf(token), labels, annotations };
        return { ...(await stored.create(call, { metadata, spec, status })), status: { ...status, token } };
      },
    },
  };
}

function expiryOf(lifetime: string | undefined, now: number): string | undefined {
  if (lifetime === undefined) return undefined;
  const ms = parseDuration(lifetime);
  if (ms >= SECOND && ms <= MAX_LIFETIME_DAYS * DAY) return timestamp(Math.ceil((now + ms) / SECOND) * SECOND);
  throw invalid(UserTokens, "", [{ field: "spec.lifetime", message: `must be from 1s to ${MAX_LIFETIME_DAYS}d` }]);
}
