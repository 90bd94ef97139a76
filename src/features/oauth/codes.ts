import { createHash, randomBytes } from "node:crypto";
import { StatusError } from "#core/kinds/status";
import type { Store, Tx } from "#core/store/store";
import { MINUTE } from "#core/support/duration";
import { codeTable, type StoredCode, tokenTable } from "#features/users/tables";
import { addSignInToken, nameOf, removeCodes } from "#features/users/tokens";
import type { AuthorizationRequest } from "./authorization-request.ts";

export const CODE_LIFETIME_MS = 2 * MINUTE;

/** What a client presents to get a token. */
export interface CodeProof {
  code: string;
  client: string;
  redirectUri?: string;
  verifier?: string;
}

export async function addCode(tx: Tx, user: string, request: AuthorizationRequest): Promise<string> {
  await removeCodes(tx, ({ expiresAt }) => expiresAt <= tx.now);
  const code = randomBytes(32).toString("base64url");
  const { client, redirectUri, challenge } = request;
  const expiresAt = tx.now + CODE_LIFETIME_MS;
  await codeTable.put(tx, { metadata: { name: nameOf(code) }, user, client, redirectUri, challenge, expiresAt });
  return code;
}

/** Gives a token for a code, once. If it is presented again, one of the two had stolen it, so that token is revoked. */
export async function redeemCode(store: Store, proof: CodeProof, lifetimeMs: number): Promise<string> {
  const key = { name: nameOf(proof.code) };
  async function redeem(tx: Tx): Promise<string | undefined> {
    const stored = await codeTable.get(tx.db, key);
    if (!stored || stored.expiresAt <= tx.now) return undefined;
    if (stored.token) {
      await tokenTable.remove(tx, { name: stored.token });
      await codeTable.remove(tx, key);
      return undefined;
    }
    const token = await addSignInToken(tx, stored, lifetimeMs);
    await codeTable.put(tx, { ...stored, token: nameOf(token) });
    return token;
  }
  // Anyone may try a code, and a wrong one must not cost a write.
  const found = await codeTable.get(store.db, key);
  const token = found && isHeldBy(found, proof) && (await store.write(redeem));
  if (!token) throw new StatusError("Unauthorized", "the code is wrong, has been used or has expired; sign in again");
  return token;
}

function isHeldBy(stored: StoredCode, { client, redirectUri = stored.redirectUri, verifier }: CodeProof): boolean {
  const challenge = verifier ? createHash("sha256").update(verifier).digest("base64url") : undefined;
  return stored.client === client && stored.redirectUri === redirectUri && stored.challenge === challenge;
}
