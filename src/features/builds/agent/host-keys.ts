// With no `known_hosts` in the source's Secret, a host must keep the key that the project first saw. SSH refuses
// another by itself. The server remembers new ones, and knows the command that accepts a changed one.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "#core/support/errors";
import { script, sh } from "#core/support/shell";
import { KNOWN_HOSTS_SECRET } from "./handover.ts";
import { askServer } from "./server.ts";
import type { Workshop } from "./workshop.ts";

const OFFERED = "git/offered_keys";

/** SSH's options for that. */
export async function trustFirstKeys(shop: Workshop): Promise<string[]> {
  const known = [...(await shop.read("secrets", KNOWN_HOSTS_SECRET)).values(), ""].join("\n");
  // SSH runs it for each key that it is shown, also one that it then refuses.
  const note = script(sh`[ "$1" != HOSTNAME ] || echo "$2 $3 $4" >>${join(shop.scratch, OFFERED)}`);
  return [
    "StrictHostKeyChecking=accept-new",
    `UserKnownHostsFile="${await shop.write("git/remembered_keys", known)}"`,
    `KnownHostsCommand=/bin/sh "${await shop.write("git/note-key", note)}" %I %H %t %K`,
    // A certificate changes whenever it is renewed, and its key does not.
    "HostKeyAlgorithms=-*-cert-*",
  ];
}

/** Throws if a host has shown another key than the one that the project remembers. */
export async function reportHostKeys(shop: Workshop): Promise<void> {
  const noted = await readFile(join(shop.scratch, OFFERED), "utf8").catch(unlessMissing);
  if (noted) await askServer(shop, "hostkeys", { offered: [...new Set(noted.trim().split("\n"))] });
}
