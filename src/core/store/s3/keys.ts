import { randomBytes } from "node:crypto";

// An object's key is `blobs/STEM.SUFFIX`. The stem is that of the upload which made it, and no key is ever used
// twice. So a request that is held up for any length of time can neither replace nor remove what came after it.

export const FOLDER = "blobs";
const KEY = new RegExp(`^${FOLDER}/([0-9a-f]{32})\\.[0-9a-f]{16}$`);

export function newStem(): string {
  return randomBytes(16).toString("hex");
}

export function newKey(stem: string): string {
  return `${FOLDER}/${stem}.${randomBytes(8).toString("hex")}`;
}

/** The stem of a key, or undefined if Berth did not make the key. */
export function stemOf(key: string): string | undefined {
  return KEY.exec(key)?.[1];
}
