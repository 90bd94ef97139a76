import { type Deletion, type DeletionBlockers, deleteBlob, deleteManifest, deleteTags } from "#core/images/delete";
import { RegistryError } from "#core/images/errors";
import { formatRepository } from "#core/images/registry-names";
import type { Actor } from "#core/images/tags";
import { ESSENTIAL } from "#core/store/group-commit";
import type { Tx } from "#core/store/store";
import { messageOf } from "#core/support/errors";
import { addWarning } from "#core/support/http";
import { describeHold, nameHolders, redactorFor } from "#runtime/auth/hold-visibility";
import { type RepositoryExchange, requireDigest, requireRepository, unknown } from "./exchange.ts";
import { isPruner, pruneLayerLink, pruneManifest } from "./pruner-routes.ts";

const MAX_REASONS = 10;

export async function removeManifest(exchange: RepositoryExchange): Promise<void> {
  if (await isPruner(exchange)) return pruneManifest(exchange);
  const { registry, user, target } = exchange;
  const digest = target.includes(":") ? requireDigest(target) : undefined;
  const repository = await requireRepository(exchange);
  const actor: Actor = { user: user.name, via: "registry" };
  if (digest) return removeContent(exchange, "manifest", (tx) => deleteManifest(tx, repository, digest, actor));
  // Holds never block deleting a tag: a deleted tag keeps resolving for as long as something names it.
  if (!(await registry.store.write((tx) => deleteTags(tx, repository, [target], actor), ESSENTIAL)))
    throw unknown(exchange, "manifest");
  acknowledge(exchange, "tag");
}

export async function removeBlob(exchange: RepositoryExchange): Promise<void> {
  if (await isPruner(exchange)) return pruneLayerLink(exchange);
  const digest = requireDigest(exchange.target);
  const repository = await requireRepository(exchange);
  await removeContent(exchange, "blob", (tx) => deleteBlob(tx, repository, digest));
}

async function removeContent(
  exchange: RepositoryExchange,
  kind: "manifest" | "blob",
  remove: (tx: Tx) => Promise<Deletion>,
): Promise<void> {
  const { store, authority, refreshHolds } = exchange.registry;
  await refreshHolds(exchange.user).catch((error: unknown) => {
    throw new RegistryError("UNAVAILABLE", `nothing was deleted: ${messageOf(error)}`);
  });
  const deletion = await store.write(remove, ESSENTIAL);
  if (deletion.result === "absent") throw unknown(exchange, kind);
  if (deletion.result === "needed") throw await stillNeeded(exchange, deletion);
  if (deletion.guesses.length > 0) {
    const users = await nameHolders(authority, exchange.user, deletion.guesses);
    addWarning(exchange.response, `the ${kind} may be in use by ${users}`);
  }
  acknowledge(exchange, kind);
}

/** The refusal of a deletion, naming only the holders that the caller may see. */
async function stillNeeded(exchange: RepositoryExchange, { holds, images }: DeletionBlockers): Promise<RegistryError> {
  const { registry, user, key, target } = exchange;
  const redact = await redactorFor(registry.authority, user, holds);
  const reasons = [
    ...new Set(holds.map((hold) => describeHold(redact(hold)))),
    ...images.map((digest) => `part of ${digest}`),
  ];
  const more = reasons.length > MAX_REASONS ? `; and ${reasons.length - MAX_REASONS} more` : "";
  const why = `${reasons.slice(0, MAX_REASONS).join("; ")}${more}`;
  return new RegistryError("DENIED", `${formatRepository(key)}@${target} is still needed: ${why}`, 409);
}

function acknowledge({ registry, response, user, key, target }: RepositoryExchange, kind: string): void {
  registry.log.info({ user: user.name, repository: formatRepository(key), [kind]: target }, `a ${kind} was deleted`);
  response.writeHead(202, { "content-length": 0 }).end();
}
