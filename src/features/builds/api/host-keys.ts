import { createHash } from "node:crypto";
import type { Secret } from "kubernetes-types/core/v1.js";
import { z } from "zod";
import { Secrets } from "#core/kinds/kubernetes";
import { subresourceType } from "#core/kinds/objects";
import { hasReason, StatusError } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { sh } from "#core/support/shell";
import type { Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { KNOWN_HOSTS_SECRET } from "../agent/protocol.ts";
import { requireOwnPod } from "../caller.ts";
import { Builds } from "../schema.ts";
import type { BuildServices } from "../services.ts";

export type SecretClient = Pick<KubeClient, "find" | "create" | "replace">;

const MAX_HOSTS = 100;
const MAX_ATTEMPTS = 10;
const LINE = /^([\w.:-]{1,240}|\[[\w.:-]{1,240}\]:\d{1,5}) [\w@.-]{1,100} [A-Za-z0-9+/=]{1,4096}$/;

const schema = kindSchema("Tells of the keys that SSH hosts have shown a build. It is refused if one has changed.", {
  offered: z.array(z.string().regex(LINE, "expected a line of a known_hosts file")).max(MAX_HOSTS),
});

/** The project remembers each host's first key. Of builds that meet a new host together, the first to get here decides. */
export function hostKeysEndpoint({ context }: BuildServices, kube: SecretClient): Endpoint<z.infer<typeof schema>> {
  async function remember(namespace: string, offered: string[], dryRun: boolean): Promise<void> {
    const metadata = { namespace, name: KNOWN_HOSTS_SECRET };
    const secret: Secret | undefined = await kube.find(Secrets, metadata);
    const data = new Map(Object.entries(secret?.data ?? {}));
    const before = data.size;
    for (const line of offered) {
      const known = data.get(entryOf(line));
      if (known === undefined) data.set(entryOf(line), btoa(line));
      else if (!linesOf(known).includes(line)) throw changed(namespace, line);
    }
    if (data.size === before || dryRun) return;
    const next = { metadata, ...secret, data: Object.fromEntries(data) };
    await (secret ? kube.replace(Secrets, next) : kube.create(Secrets, next));
  }

  return {
    type: subresourceType(Builds, "BuildHostKeys"),
    schema,
    storage: {
      async create(call, sent) {
        await requireOwnPod(context.store.db, call, "report the keys of hosts");
        for (let attempt = 1; ; attempt++) {
          try {
            await remember(call.namespace ?? "", sent.offered, call.dryRun);
            return sent;
          } catch (error) {
            if (attempt === MAX_ATTEMPTS || !hasReason(error, "Conflict", "AlreadyExists")) throw error;
          }
        }
      },
    },
  };
}

/** The Secret's key for a line's host: `git.example.com`, or with a port, `git.example.com_2222`. */
function entryOf(line: string): string {
  return line.replace(/ .*|[[\]]/g, "").replaceAll(":", "_");
}

/** The known_hosts lines of a Secret's value, without their comments. */
function linesOf(base64: string): string[] {
  const lines = Buffer.from(base64, "base64").toString().split("\n");
  return lines.map((line) => line.trim().split(/\s+/, 3).join(" "));
}

function changed(namespace: string, line: string): StatusError {
  const [host, , key = ""] = line.split(" ");
  const fingerprint = createHash("sha256").update(key, "base64").digest("base64").replace(/=+$/, "");
  const accept = sh`oc set data secret/${KNOWN_HOSTS_SECRET} -n ${namespace} ${`${entryOf(line)}=${line}`}`;
  return new StatusError(
    "Forbidden",
    `the SSH key of ${host} has changed since the project first saw it, so someone may be posing as that host. ` +
      `If its owner confirms the fingerprint SHA256:${fingerprint}, accept the key with: ${accept}`,
  );
}
