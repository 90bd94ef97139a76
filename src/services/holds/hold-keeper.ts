import { type HoldScope, type ObjectVersion, readRecordedHolds, recordHolds } from "#core/images/cluster-holds";
import type { Holder } from "#core/images/holder";
import type { WantedHold } from "#core/images/holds";
import { formatPulled } from "#core/images/registry-names";
import { formatKey, type KubeObject } from "#core/kinds/objects";
import type { Store, Tx } from "#core/store/store";
import { fingerprint } from "#core/support/cache";
import { chunks } from "#core/support/collections";
import { KeyedMutex } from "#core/support/keyed-mutex";

/** An object as it was at one version. One that is gone has no holds. */
export interface ObservedObject extends ObjectVersion {
  holder: Holder;
  holds: WantedHold[];
}

/** All the objects of a resource, as of one version. */
export interface ObservedList {
  version: number;
  /** Those that hold nothing may be left out. */
  objects: ObservedObject[];
}

interface Recorded extends Omit<ObservedObject, "holds"> {
  fingerprint: string;
  /** The count of `#batches` when this was seen. */
  batch: number;
}

const NONE = fingerprintOf([]);
const UNKNOWN = "unknown";
const HOLDERS_PER_TRANSACTION = 200;

export function versionOf({ metadata }: KubeObject): ObjectVersion {
  return { uid: metadata?.uid ?? "", version: Number(metadata?.resourceVersion) || 0 };
}

/**
 * Keeps the store's holds for one resource in step with what a watch and lists report. The two can arrive in either
 * order; where that leaves doubt it holds too much, until the next list. It writes only what has changed.
 */
export class HoldKeeper {
  readonly #store: Store;
  readonly #scope: HoldScope;
  /** Only the objects that hold something, and only once the store has that. */
  readonly #recorded = new Map<string, Recorded>();
  readonly #mutex = new KeyedMutex();
  #pending: ObservedObject[] = [];
  #batches = 0;

  private constructor(store: Store, scope: HoldScope) {
    this.#store = store;
    this.#scope = scope;
  }

  static async open(store: Store, scope: HoldScope): Promise<HoldKeeper> {
    const keeper = new HoldKeeper(store, scope);
    for (const { holder, holds } of await readRecordedHolds(store.db, scope)) {
      keeper.#recorded.set(formatKey(holder), {
        holder,
        uid: "",
        version: 0,
        fingerprint: fingerprintOf(holds),
        batch: 0,
      });
    }
    return keeper;
  }

  /** Records a change that a watch reported. Those that come while the store is busy share a transaction. */
  notice(observed: ObservedObject): Promise<void> {
    this.#pending.push(observed);
    return this.#mutex.run("", async () => {
      const pending = this.#pending;
      this.#pending = [];
      await this.#record(pending, ({ version }, before) => version >= before.version);
    });
  }

  /** Makes the holds as current as the list that `take` starts. If that fails, nothing is released. */
  async reconcile(take: () => Promise<ObservedList>): Promise<void> {
    const startedAt = this.#batches;
    const { version, objects } = await take();
    await this.#mutex.run("", () => {
      const present = new Set(objects.map(({ holder }) => formatKey(holder)));
      const absent = [...this.#recorded].filter(([key]) => !present.has(key));
      const gone = absent.map(([, { holder, uid }]) => ({ holder, uid, version, holds: [] }));
      // A list outranks all that came before it began, whatever the versions: a restored cluster's run backwards.
      const isCurrent = (seen: ObservedObject, before: Recorded) =>
        before.batch <= startedAt || seen.version >= before.version;
      return this.#record([...objects, ...gone], isCurrent);
    });
  }

  async #record(
    objects: ObservedObject[],
    isCurrent: (seen: ObservedObject, before: Recorded) => boolean,
  ): Promise<void> {
    const { source, cluster } = this.#scope;
    const batch = ++this.#batches;
    for (const some of chunks(objects, HOLDERS_PER_TRANSACTION)) {
      const accepted = new Map<string, Recorded>();
      const changed: ObservedObject[] = [];
      for (const seen of some) {
        const { holds, ...identity } = seen;
        const key = formatKey(seen.holder);
        const before = accepted.get(key) ?? this.#recorded.get(key);
        if (before && !isCurrent(seen, before)) continue;
        const now = { ...identity, fingerprint: fingerprintOf(holds), batch };
        const isReplacement = holds.length > 0 && before?.uid && before.uid !== seen.uid;
        if (isReplacement || now.fingerprint !== (before?.fingerprint ?? NONE)) changed.push(seen);
        accepted.set(key, now);
      }
      if (changed.length > 0) {
        const record = async (tx: Tx) => {
          for (const seen of changed) {
            await recordHolds(tx, source, { ...seen.holder, cluster }, seen, seen.holds);
          }
        };
        // The cluster has the original, and is listed again before every removal.
        await this.#store.write(record, { durable: false, essential: true }).catch((error: unknown) => {
          // It may have been committed all the same, so the next version of each must be written, whatever it shows.
          for (const { holds: _, ...identity } of changed)
            this.#recorded.set(formatKey(identity.holder), { ...identity, fingerprint: UNKNOWN, batch });
          throw error;
        });
      }
      for (const [key, now] of accepted) {
        if (now.fingerprint === NONE) this.#recorded.delete(key);
        else this.#recorded.set(key, now);
      }
    }
  }
}

/** Two lists of holds have the same only if they hold the same, for the same reasons. */
export function fingerprintOf(holds: WantedHold[]): string {
  if (holds.length === 0) return "";
  return fingerprint(holds.map(({ reference, reason }) => `${formatPulled(reference)} ${reason}`).sort());
}

/** Replaces all that the sweep has recorded for a resource. */
export async function recordSwept(store: Store, scope: Omit<HoldScope, "source">, list: ObservedList): Promise<void> {
  const keeper = await HoldKeeper.open(store, { ...scope, source: "sweep" });
  await keeper.reconcile(async () => list);
}
