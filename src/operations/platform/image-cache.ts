import { readdir, rename, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { cachePath } from "#core/support/cache";
import { DAY, MINUTE } from "#core/support/duration";
import { hasCode } from "#core/support/errors";
import { tryLock } from "#core/support/lock";
import { waitFor } from "#core/support/wait";
import { loadOrSaveImage, type OciImage } from "./image.ts";

// How long an unused image stays cached. A cluster reads one only while it starts, to copy it into its registry.

const KEEP_IDLE_MS = 7 * DAY;
const LOCK = "lock";

/** An image of the cache that all of a user's clusters share. Making one removes those that have long been idle. */
export async function sharedImage(name: string, make: () => Promise<OciImage>): Promise<OciImage> {
  const home = cachePath("images");
  const folder = join(home, name);
  // The lock keeps an image from being taken into use between being found idle and being removed.
  const lock = await waitFor("the image cache", () => tryLock(join(home, LOCK)), { timeoutMs: MINUTE, intervalMs: 5 });
  try {
    await utimes(folder, new Date(), new Date());
  } catch (error) {
    if (!hasCode(error, "ENOENT")) throw error;
    await removeIdle(home);
  } finally {
    lock.release();
  }
  return loadOrSaveImage(folder, make);
}

async function removeIdle(home: string): Promise<void> {
  for (const name of await readdir(home)) {
    const folder = join(home, name);
    // Another process's temporary folder may be gone by now.
    const state = await stat(folder).catch(() => undefined);
    if (!state?.isDirectory() || Date.now() - state.mtimeMs < KEEP_IDLE_MS) continue;
    // It is renamed first, so that a kill leaves no partial image under its name.
    await rename(folder, `${folder}.idle`);
    await rm(`${folder}.idle`, { recursive: true });
  }
}
