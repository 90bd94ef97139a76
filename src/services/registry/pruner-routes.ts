import { RegistryError } from "#core/images/errors";
import { StatusError } from "#core/kinds/status";
import { denied } from "./access.ts";
import {
  type RegistryExchange,
  type RepositoryExchange,
  requireDigest,
  requireRepository,
  unknown,
} from "./exchange.ts";

// `oc adm prune images` deletes layer links, manifests and blobs one by one, and goes on after a refusal. So it is
// never refused: a manifest is pruned as soon as nothing needs it, and a blob goes when its last image leaves the trash.

export const ADMIN_BLOBS = "/admin/blobs/";

const PRUNE = { verb: "delete", group: "image.openshift.io", resource: "images" };

/**
 * Whether a DELETE is a pruner's: its caller may prune, and either uses `oc` or may not delete in the ordinary way.
 * `oc` has no other command that deletes here. Neither answer lets held content go.
 */
export async function isPruner({ registry: { authority }, request, user, key }: RepositoryExchange): Promise<boolean> {
  if (!(await authority.allows(user, PRUNE))) return false;
  if (/^oc(\.exe)?\//.test(request.headers["user-agent"] ?? "")) return true;
  return !(await authority.allows(user, { ...PRUNE, resource: "imagestreamtags", namespace: key.project }));
}

export async function pruneManifest(exchange: RepositoryExchange): Promise<void> {
  const { registry, user, target } = exchange;
  const digest = requireDigest(target);
  const repository = await requireRepository(exchange);
  const actor = { user: user.name, via: "pruner" };
  if (!(await registry.pruning.request(digest, actor, repository).catch(unavailable)))
    throw unknown(exchange, "manifest");
  accept(exchange);
}

export async function pruneLayerLink(exchange: RepositoryExchange): Promise<void> {
  requireDigest(exchange.target);
  accept(exchange);
}

/** Answers the pruner's DELETE of a blob, whose digest may also be a manifest's. */
export async function pruneBlob(exchange: RegistryExchange, target: string): Promise<void> {
  const { registry, request, user } = exchange;
  if (request.method !== "DELETE") throw new RegistryError("UNSUPPORTED", `${request.method} is not supported here`);
  if (!(await registry.authority.allows(user, PRUNE))) throw denied(user, "prune images");
  const digest = requireDigest(target.replace(/%3a/i, ":"));
  await registry.pruning.request(digest, { user: user.name, via: "pruner" }).catch(unavailable);
  accept(exchange);
}

function accept({ response }: RegistryExchange): void {
  response.writeHead(202, { "content-length": 0 }).end();
}

function unavailable(error: unknown): never {
  throw error instanceof StatusError ? new RegistryError("UNAVAILABLE", error.message) : error;
}
