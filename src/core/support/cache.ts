import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { stringifyJson } from "./json.ts";

/** A path in the cache that all of a user's data directories share. */
export function cachePath(...inside: string[]): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "berth", ...inside);
}

/** A short name that changes whenever the JSON form of `value` does. */
export function fingerprint(value: unknown): string {
  return createHash("sha256").update(stringifyJson(value)).digest("hex").slice(0, 16);
}
