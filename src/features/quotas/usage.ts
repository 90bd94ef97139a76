import type { ProjectKey } from "#core/images/repositories";
import { REGISTRY_STORAGE, storedBytes } from "#core/images/storage-quota";
import { countTags, TAG_COUNT } from "#core/images/stream-limits";
import { type KubeObject, qualifiedName } from "#core/kinds/objects";
import { countName } from "#core/store/limits";
import { ObjectTable } from "#core/store/objects";
import type { Db } from "#core/store/tables";
import type { Resource } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";

/** Measures how much of a resource a project uses. */
export type Meter = (db: Db, project: ProjectKey) => Promise<number>;

/** The tables of the kinds that a project can have, and so count. */
export function countedTables(resources: readonly Resource[]): ObjectTable<KubeObject>[] {
  return resources
    .filter(({ type, storage }) => type.namespaced && storage instanceof StoredObjects)
    .map(({ type }) => new ObjectTable(qualifiedName(type)));
}

/** All that Berth measures, by its name in a ResourceQuota. */
export function metersOf(tables: ObjectTable<KubeObject>[]): Map<string, Meter> {
  return new Map<string, Meter>([
    [REGISTRY_STORAGE, storedBytes],
    [TAG_COUNT, (db, { projectUid }) => countTags(db, projectUid)],
    ...tables.map((table): [string, Meter] => [countName(table.resource), (db, key) => table.count(db, key.project)]),
  ]);
}
