import { readdir, rm } from "node:fs/promises";
import { join } from "node:path";

// Nodes and the agent share one folder of empty files, whose names say everything:
//
//   NODE                                    the node has started
//   ADDRESS_NAMESPACE_UID_SANDBOX           a pod has this address
//   ADDRESS_NAMESPACE_UID_SANDBOX.waiting   it does not start until the agent removes this file

export const WAITING = ".waiting";

/** A pod's sandbox with its address, as its node's network plugin recorded it. */
export interface Attachment {
  readonly file: string;
  readonly address: string;
  readonly namespace: string;
  readonly uid: string;
  readonly isWaiting: boolean;
}

export async function readAttachments(folder: string): Promise<{ nodes: string[]; attachments: Attachment[] }> {
  const files = new Set((await readdir(folder)).sort());
  const attachments = [...files].flatMap((file) => {
    const [, address, namespace, uid] = /^(\d+\.\d+\.\d+\.\d+)_([a-z0-9-]+)_([\w-]+)_\w+$/.exec(file) ?? [];
    return address && namespace && uid ? [{ file, address, namespace, uid, isWaiting: files.has(file + WAITING) }] : [];
  });
  return { nodes: [...files].filter((file) => /^node\d+$/.test(file)), attachments };
}

/** Lets a waiting pod start. */
export function release(folder: string, { file }: Attachment): Promise<void> {
  return rm(join(folder, file + WAITING), { force: true });
}
