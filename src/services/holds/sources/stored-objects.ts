import { readRecordedHolds } from "#core/images/cluster-holds";
import type { Holder } from "#core/images/holder";
import { replaceHolds } from "#core/images/holds";
import type { RegistryNames } from "#core/images/registry-names";
import { formatKey, type KubeObject, keyOf, qualifiedName, type ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { ESSENTIAL } from "#core/store/group-commit";
import { ObjectTable } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import { chunks } from "#core/support/collections";
import { pacer, pages } from "#core/support/pace";
import type { Context } from "#runtime/controller/context";
import { failuresOf } from "../failed-lists.ts";
import { fingerprintOf, recordSwept } from "../hold-keeper.ts";
import type { HoldSearch, SearchedObject } from "../hold-search.ts";
import { holderOf } from "../holder-of.ts";
import { plainHolds } from "../object-holds.ts";
import { only } from "./list.ts";
import type { HoldSource } from "./source.ts";

/** Berth's own kinds that may name images. */
export const STORED_TYPES = [served.DeploymentConfigs, served.BuildConfigs, served.Builds, served.Templates];

const PAGE_SIZE = 100;

/** Records an object's plain holds in the transaction that stores it, so that no prune can come in between. */
export function holdStored(tx: Tx, type: ResourceType, object: KubeObject, names: RegistryNames): Promise<void> {
  return replaceHolds(tx, holderOf(type, object), plainHolds(type, object, names));
}

export function releaseStored(tx: Tx, type: ResourceType, object: KubeObject): Promise<void> {
  return replaceHolds(tx, holderOf(type, object), []);
}

/** The objects of one kind in Berth's store. A refresh also corrects their plain holds, since the registry's names change. */
export function storedObjects({ store, names, signal }: Context, type: ResourceType): HoldSource {
  const resource = qualifiedName(type);
  const table = new ObjectTable<KubeObject>(resource);

  async function list(search: HoldSearch): Promise<SearchedObject[]> {
    const objects: SearchedObject[] = [];
    const read = (last: KubeObject | undefined, limit: number) =>
      table.list(store.db, { after: last && keyOf(last), limit });
    for await (const page of pages(PAGE_SIZE, pacer(signal), read)) objects.push(...(await search(type, page)));
    return objects;
  }

  async function correctPlainHolds(objects: SearchedObject[]): Promise<void> {
    const recorded = await readRecordedHolds(store.db, { source: "berth", resource });
    const wrong = new Map(recorded.map((one) => [formatKey(one.holder), one]));
    for (const { holder, plain } of objects) {
      const key = formatKey(holder);
      if (fingerprintOf(plain) === fingerprintOf(wrong.get(key)?.holds ?? [])) wrong.delete(key);
      else wrong.set(key, { holder, holds: plain });
    }
    for (const some of chunks([...wrong.values()], PAGE_SIZE)) {
      await store.write(async (tx) => {
        for (const { holder } of some) await holdAsStored(tx, holder);
      }, ESSENTIAL);
    }
  }

  /** The object may have changed since the list, so it is read again. */
  async function holdAsStored(tx: Tx, holder: Holder): Promise<void> {
    const current = await table.get(tx.db, holder);
    await replaceHolds(tx, holder, current ? plainHolds(type, current, names) : []);
  }

  return (search) =>
    failuresOf(type, async () => {
      const objects = await list(search);
      await correctPlainHolds(objects);
      await recordSwept(store, { resource }, only({ version: 0, objects }, "swept"));
    });
}
