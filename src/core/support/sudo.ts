import { spawnSync } from "node:child_process";
import { lchown } from "node:fs/promises";
import { homedir } from "node:os";

/** The ordinary user for whom this process runs as root, if it was started through sudo. */
export function sudoCaller(): { uid: number; gid: number } | undefined {
  const [uid, gid] = [Number(process.env.SUDO_UID), Number(process.env.SUDO_GID)];
  return process.getuid?.() === 0 && uid > 0 && gid >= 0 ? { uid, gid } : undefined;
}

/** The home folder of the user who ran the command, with or without sudo. */
export function callersHome(): string {
  const caller = sudoCaller();
  const entry = caller && spawnSync("getent", ["passwd", String(caller.uid)], { encoding: "utf8" }).stdout;
  return entry?.split(":")[5] || homedir();
}

/** Under sudo, makes these the caller's. A folder's content keeps its owner. */
export async function giveToCaller(...paths: string[]): Promise<void> {
  const caller = sudoCaller();
  if (caller) for (const path of paths) await lchown(path, caller.uid, caller.gid);
}
