import type { Store } from "#core/store/store";
import { HOUR, MINUTE } from "#core/support/duration";
import { idOf, type Sealed, unseal } from "./sealing.ts";

const LIFETIMES = { link: 10 * MINUTE, session: 12 * HOUR };
/** The most links, and the most sessions, that a user may have. One more ends the oldest. */
export const PASSES_PER_USER = 50;

/** One-time links, or sessions: sealed tokens that last for a while. */
export class SealedTokens {
  readonly #store: Store;
  readonly #kind: keyof typeof LIFETIMES;

  constructor(store: Store, kind: keyof typeof LIFETIMES) {
    this.#store = store;
    this.#kind = kind;
  }

  /** Stores a sealed token, and returns when it expires. */
  add(owner: string, { id, sealed }: Sealed, { dryRun = false } = {}): Promise<number> {
    const kind = this.#kind;
    return this.#store.write(
      async ({ db, now }) => {
        const newest = db
          .selectFrom("console_passes")
          .select("id")
          .where((e) => e.and({ kind, owner }))
          .orderBy("expires_at", "desc")
          .limit(PASSES_PER_USER - 1);
        await db
          .deleteFrom("console_passes")
          .where((e) => e.or([e("expires_at", "<=", now), e.and({ kind, owner }).and("id", "not in", newest)]))
          .execute();
        const expires_at = now + LIFETIMES[kind];
        await db
          .insertInto("console_passes")
          .values({ id, kind, owner, sealed, expires_at })
          .onConflict((conflict) => conflict.doNothing())
          .execute();
        return expires_at;
      },
      { dryRun },
    );
  }

  /** The token that a secret stands for. */
  async read(secret: string): Promise<string | undefined> {
    const row = await this.#store.db
      .selectFrom("console_passes")
      .select("sealed")
      .where((e) => e.and({ id: idOf(secret), kind: this.#kind }))
      .where("expires_at", ">", this.#store.now())
      .executeTakeFirst();
    return row && unseal(row.sealed, secret);
  }

  /** Removes the token that a secret stands for, and returns it. Of concurrent callers, only one gets it. */
  async take(secret: string): Promise<string | undefined> {
    // Anyone may try a secret, and a wrong one must not cost a write.
    const token = await this.read(secret);
    if (token === undefined) return undefined;
    const { numDeletedRows } = await this.#store.write(({ db }) =>
      db.deleteFrom("console_passes").where("id", "=", idOf(secret)).executeTakeFirstOrThrow(),
    );
    return numDeletedRows > 0 ? token : undefined;
  }
}
