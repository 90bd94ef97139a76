// With no `known_hosts` in the source's Secret, a host must keep the key that the project first saw. SSH refuses
// another by itself. The server remembers new ones, and knows the command that accepts a changed one.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "#core/support/errors";
import { script, sh } from "#core/support/shell";
import { KNOWN_HOSTS_SECRET } from "./protocol.ts";
import { askServer } from "./server.ts";
import type { Workspace } from "./workspace.ts";

const OFFERED = "git/offered_keys";

/** The SSH options that accept a host's first key, refuse a changed one, and record every key that is offered. */
export async function trustFirstKeys(workspace: Workspace): Promise<string[]> {
  const known = [...(await workspace.read("secrets", KNOWN_HOSTS_SECRET)).values(), ""].join("\n");
  // SSH runs this script for each key that a host offers, even one that it then refuses.
  const note = script(sh`[ "$1" != HOSTNAME ] || echo "$2 $3 $4" >>${join(workspace.scratch, OFFERED)}`);
  return [
    "StrictHostKeyChecking=accept-new",
    `UserKnownHostsFile="${await workspace.write("git/remembered_keys", known)}"`,
    `KnownHostsCommand=/bin/sh "${await workspace.write("git/note-key", note)}" %I %H %t %K`,
    // A certificate changes whenever it is renewed, and its key does not.
    "HostKeyAlgorithms=-*-cert-*",
  ];
}

/** Throws if a host has shown another key than the one that the project remembers. */
export async function reportHostKeys(workspace: Workspace): Promise<void> {
  const noted = await readFile(join(workspace.scratch, OFFERED), "utf8").catch(unlessMissing);
  if (noted) await askServer(workspace, "hostkeys", { offered: [...new Set(noted.trim().split("\n"))] });
}
