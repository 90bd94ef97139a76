import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { Store, Tx } from "../store/store.ts";
import { chunks } from "../support/collections.ts";
import type { Digest } from "./digest.ts";
import { syncImageObject } from "./image-objects.ts";
import { type Inventory, takeInventory } from "./inventory.ts";
import { type Plan, type PrunePolicy, planExpiry, planPrune } from "./prune-plan.ts";
import type { Repository } from "./repositories.ts";
import { touchStream } from "./streams.ts";

/** A plan for one repository, which was carried out unless this was a dry run. */
export interface Outcome extends Plan {
  repository: Repository;
}

/** One of the two steps by which an image goes: into the trash, and then out of it. */
export interface Stage {
  plan(inventory: Inventory, now: number): Plan;
  carryOut(tx: Tx, repository: Repository, plan: Plan): Promise<void>;
}

const ROWS_PER_STATEMENT = 500;

export function pruning(policy: PrunePolicy): Stage {
  return { plan: (inventory, now) => planPrune(inventory, policy, now), carryOut: moveToTrash };
}

export function expiry(keepYoungerThanMs: number): Stage {
  return { plan: (inventory, now) => planExpiry(inventory, keepYoungerThanMs, now), carryOut: removeForGood };
}

/** Plans and acts on each repository in one transaction, so nothing that became held in between can be removed. */
export async function runStage(
  store: Store,
  stage: Stage,
  repositories: Repository[],
  dryRun: boolean,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const repository of repositories) {
    const run = async (tx: Tx) => {
      const plan = stage.plan(await takeInventory(tx.db, repository, tx.now), tx.now);
      if (!dryRun) await stage.carryOut(tx, repository, plan);
      return plan;
    };
    const plan = await (dryRun ? store.read((db) => run({ db, now: store.now() })) : store.write(run));
    outcomes.push({ repository, ...plan });
    await yieldToOthers();
  }
  return outcomes;
}

async function moveToTrash(tx: Tx, repository: Repository, { remove, forget }: Plan): Promise<void> {
  const { db, now } = tx;
  for (const digests of chunks(remove, ROWS_PER_STATEMENT)) {
    const links = db.updateTable("repository_images").where("repository_id", "=", repository.id);
    await links.where("digest", "in", digests).set({ state: "pruned", trashed_at: now }).execute();
  }
  for (const digest of remove) await syncImageObject(tx, digest);
  for (const ids of chunks(forget, ROWS_PER_STATEMENT))
    await db.deleteFrom("tag_history").where("id", "in", ids).execute();
  if (forget.length > 0) await touchStream(tx, repository);
}

/** The blobs that this leaves with no repository are then for `Blobs.collect`. */
async function removeForGood({ db, now }: Tx, { id }: Repository, { remove }: Plan): Promise<void> {
  for (const digests of chunks(remove, ROWS_PER_STATEMENT)) {
    await db.deleteFrom("repository_images").where("repository_id", "=", id).where("digest", "in", digests).execute();
    const elsewhere = await db
      .selectFrom("repository_images")
      .select("digest")
      .where("digest", "in", digests)
      .execute();
    const linked = new Set<Digest>(elsewhere.map(({ digest }) => digest));
    const unlinked = digests.filter((digest) => !linked.has(digest));
    if (unlinked.length === 0) continue;
    await db.deleteFrom("image_parts").where("image", "in", unlinked).execute();
    await db.deleteFrom("images").where("digest", "in", unlinked).execute();
  }
  const needed = db
    .selectFrom("repository_images as link")
    .innerJoin("image_parts", "image_parts.image", "link.digest")
    .select("image_parts.part")
    .where("link.repository_id", "=", id);
  await db
    .deleteFrom("repository_blobs")
    .where("repository_id", "=", id)
    .where("leased_until", "<=", now)
    .where("digest", "not in", needed)
    .execute();
}
