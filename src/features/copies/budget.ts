import type { Blobs } from "#core/images/blobs";
import { isCopyRepository, LIKE_A_COPY } from "#core/images/copies";
import { COPIER } from "#core/images/copy-writes";
import { executePlan, expiry, makePlan, pruning, type RemovalStage } from "#core/images/prune";
import { listRepositories } from "#core/images/repositories";
import { unlinkUnusedBlobs } from "#core/images/trash";
import type { Db } from "#core/store/tables";
import { formatBytes } from "#core/support/amounts";
import { Failure } from "#core/support/errors";
import { KeyedMutex } from "#core/support/keyed-mutex";
import { pacer } from "#core/support/pace";
import type { Context } from "#runtime/controller/context";

const REST_PER_EVICTION = 20;
const MAX_DEFAULT_BYTES = 100 * 1024 ** 3;

/** How much the copies may take of `room`, which is what they have and what is free. Some is always left for pushes. */
export function limitOf(configured: number | undefined, room: number): number {
  return Math.floor(
    configured === undefined ? Math.min(room / 4, MAX_DEFAULT_BYTES) : Math.min(configured, room * 0.9),
  );
}

/** The bytes of all copies, in the trash or out of it. What several projects have counts once, as on the disk. */
export async function spaceOfCopies(db: Db): Promise<number> {
  const repositories = db.selectFrom("repositories").select("id").where("stream", "like", LIKE_A_COPY);
  const sizeOf = async (table: "blobs" | "images") => {
    const linked = db.selectFrom(`repository_${table}`).select("digest").where("repository_id", "in", repositories);
    const query = db.selectFrom(table).where("digest", "in", linked);
    return Number((await query.select((e) => e.fn.sum("size").as("bytes")).executeTakeFirst())?.bytes ?? 0);
  };
  return (await sizeOf("blobs")) + (await sizeOf("images"));
}

/** Keeps the copies within their share of the blob store. */
export class Budget {
  readonly #context: Context;
  readonly #blobs: Blobs;
  readonly #configured: number | undefined;
  readonly #turns = new KeyedMutex();
  #reserved = 0;
  #nextEvictionAt = 0;

  constructor(context: Context, blobs: Blobs, configured: number | undefined) {
    this.#context = context;
    this.#blobs = blobs;
    this.#configured = configured;
  }

  async measure(): Promise<{ used: number; limit: number }> {
    const used = await spaceOfCopies(this.#context.store.db);
    return { used, limit: limitOf(this.#configured, used + (await this.#blobs.bytes.freeBytes())) };
  }

  /** Runs work that adds so many bytes, or throws if they do not fit. Copies that nothing needs make way first. */
  async spend<T>(bytes: number, work: () => Promise<T>): Promise<T> {
    await this.#turns.run("", async () => {
      const wanted = this.#reserved + bytes;
      let { used, limit } = await this.measure();
      if (used + wanted > limit && bytes > 0 && bytes <= limit) {
        await this.#evict();
        ({ used, limit } = await this.measure());
      }
      if (used + wanted > limit && bytes > 0)
        throw new Failure(`it needs ${formatBytes(bytes)}, for which the budget of copies (copies.budget) has no room`);
      this.#reserved += bytes;
    });
    try {
      return await work();
    } finally {
      this.#reserved -= bytes;
    }
  }

  /** Moves the copies that nothing holds to the trash, from which a pull still brings them back. */
  async trashUnused(keepYoungerThanMs: number): Promise<void> {
    await this.#remove(pruning({ keepYoungerThanMs, keepTagRevisions: 0 }));
  }

  async #evict(): Promise<void> {
    const startedAt = performance.now();
    if (startedAt < this.#nextEvictionAt) return;
    await this.trashUnused(0);
    if (await this.#remove(expiry(0))) await this.#blobs.collect(pacer(this.#context.signal));
    // Every image that does not fit asks for this, and it reads all the copies.
    this.#nextEvictionAt = performance.now() + REST_PER_EVICTION * (performance.now() - startedAt);
  }

  /** Says whether it removed any image. */
  async #remove(stage: RemovalStage): Promise<boolean> {
    const { store, signal } = this.#context;
    const pace = pacer(signal);
    let removed = 0;
    for (const repository of (await listRepositories(store.db)).filter(isCopyRepository)) {
      const plan = await makePlan(store, stage, repository, pace);
      removed += (await executePlan(store, stage, plan, { actor: COPIER, pace })).remove.length;
      await unlinkUnusedBlobs(store, repository, pace);
    }
    return removed > 0;
  }
}
