import { z } from "zod";
import { apiVersionOf, clusterKind, keyOf, type ResourceType } from "#core/kinds/objects";
import { readRevisions } from "#core/store/objects";
import { SECOND, timestamp } from "#core/support/duration";
import type { UserToken } from "#features/users/schemas";
import { tokenTable } from "#features/users/tables";
import { hasExpired } from "#features/users/tokens";
import { notFound } from "#runtime/api/errors";
import { checkPreconditions } from "#runtime/api/metadata";
import { pageOf } from "#runtime/api/paging";
import type { Call, Resource } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { ago } from "#runtime/api/views";
import type { Context } from "#runtime/controller/context";
import { FULL_SCOPE } from "./authorization-request.ts";

const accessTokenSchema = kindSchema("A token of a user. Its name is a hash of it, and deleting it revokes it.", {
  clientName: z.string().optional().describe("The client that signed in. A token from berth user add has none."),
  userName: z.string().optional(),
  redirectURI: z.string().optional(),
  scopes: z.array(z.string()).optional(),
  expiresIn: z.int().optional().describe("Seconds from its creation."),
});
type AccessToken = z.infer<typeof accessTokenSchema>;

export const OAuthAccessTokens = clusterKind<AccessToken>("oauth.openshift.io/v1", "OAuthAccessToken");
export const UserOAuthAccessTokens = clusterKind<AccessToken>("oauth.openshift.io/v1", "UserOAuthAccessToken");

/** Everyone may delete an OAuthAccessToken, so to delete another's takes this right too. */
const REVOKE_ANY = { verb: "delete", group: "berth.dev", resource: "usertokens" };

/** OpenShift's two views of the tokens: everyone's, and the caller's own. `oc logout` deletes from the first. */
export function accessTokenResources({ store, authority }: Context, prefix: string): Resource[] {
  async function tokensFor({ user }: Call, ofAll: boolean): Promise<UserToken[]> {
    return (await tokenTable.list(store.db)).filter(
      (token) =>
        token.status?.oauthName && !hasExpired(token, store.now()) && (ofAll || prefix + token.spec.user === user.name),
    );
  }

  function view(type: ResourceType<AccessToken>, ofAll: boolean): Resource<AccessToken> {
    async function named(call: Call, mayBeAnothers: boolean): Promise<UserToken> {
      const found = (await tokensFor(call, mayBeAnothers)).find(({ status }) => status?.oauthName === call.name);
      // The name is not repeated unless it is a hash, in case the token itself was given.
      if (!found) throw notFound(type, /^sha256~[\w-]{43}$/.test(call.name) ? call.name : "");
      return found;
    }
    return {
      type,
      schema: accessTokenSchema,
      selectableFields: ["clientName", "userName"],
      columns: [
        { name: "User Name", cell: ({ userName = "" }) => userName },
        { name: "Client Name", cell: ({ clientName = "" }) => clientName },
        { name: "Created", cell: ({ metadata }) => ago(metadata?.creationTimestamp) },
        { name: "Expires", cell: expiryOf },
      ],
      storage: {
        get: async (call) => show(type, await named(call, ofAll), prefix),
        async list(call, query) {
          const { latest } = await readRevisions(store.db);
          const shown = (await tokensFor(call, ofAll)).map((token) => show(type, token, prefix));
          return pageOf(shown, String(latest), query);
        },
        async delete(call, { preconditions }) {
          const token = await named(call, ofAll && (await authority.allows(call.user, REVOKE_ANY)));
          checkPreconditions(type, show(type, token, prefix), preconditions);
          await store.write((tx) => tokenTable.remove(tx, keyOf(token)), { dryRun: call.dryRun, essential: true });
          return undefined;
        },
      },
    };
  }

  return [view(OAuthAccessTokens, true), view(UserOAuthAccessTokens, false)];
}

function show(type: ResourceType, { metadata = {}, spec, status = {} }: UserToken, prefix: string): AccessToken {
  const { uid, resourceVersion, creationTimestamp = "" } = metadata;
  return {
    apiVersion: apiVersionOf(type),
    kind: type.kind,
    metadata: { name: status.oauthName, uid, resourceVersion, creationTimestamp },
    clientName: status.client,
    userName: prefix + spec.user,
    redirectURI: status.redirectUri,
    scopes: [FULL_SCOPE],
    expiresIn: status.expiresAt ? (Date.parse(status.expiresAt) - Date.parse(creationTimestamp)) / SECOND : undefined,
  };
}

function expiryOf({ metadata, expiresIn }: AccessToken): string {
  return expiresIn ? timestamp(Date.parse(metadata?.creationTimestamp ?? "") + expiresIn * SECOND) : "never";
}
