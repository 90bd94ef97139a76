import { randomBytes, scryptSync, timingSafeEqual } from "node:crypto";
import { workerTask } from "#runtime/api/worker/task";
import type { PasswordHash } from "./tables.ts";

/** One of the settings that OWASP gives for scrypt. It takes 32 MiB. */
const COST = { N: 2 ** 15, r: 8, p: 3 };
/** All hashes share one flow, and so one worker thread. Node's own scrypt would take the threads that read blobs. */
const FLOW = "passwords";

export function deriveKey(password: string, { salt, cost }: Omit<PasswordHash, "key">): string {
  return scryptSync(password.normalize("NFKC"), salt, 32, { ...cost, maxmem: 256 * cost.N * cost.r }).toString("hex");
}

const deriveInThread = workerTask(import.meta.url, deriveKey);

export async function hashPassword(password: string): Promise<PasswordHash> {
  const settings = { salt: randomBytes(16).toString("hex"), cost: COST };
  return { ...settings, key: await deriveInThread(FLOW, password, settings) };
}

/** With no hash it takes just as long, so that the time does not tell who has a password. */
export async function matchesHash(password: string, hash: PasswordHash | undefined): Promise<boolean> {
  const key = await deriveInThread(FLOW, password, hash ?? { salt: "", cost: COST });
  return hash !== undefined && timingSafeEqual(Buffer.from(key), Buffer.from(hash.key));
}
