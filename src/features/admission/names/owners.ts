import type { Store } from "#core/store/store";
import type { Db } from "#core/store/tables";

// Who owns each short name, as a project first found it.

/** Stands for the project's image stream of that name, which may own a name beside a registry. */
export const STREAM_OWNER = "";

/** A short name in one project. */
export interface OwnedName {
  projectUid: string;
  name: string;
}

export async function ownersOf(db: Db, { projectUid, name }: OwnedName): Promise<string[]> {
  const query = db.selectFrom("short_names").select("owner");
  return (await query.where((e) => e.and({ project_uid: projectUid, name })).execute()).map(({ owner }) => owner);
}

/** Records a name's owner. A registry replaces any earlier registry, and leaves a stream's claim alone. */
export function rememberOwner(store: Store, { projectUid, name }: OwnedName, owner: string): Promise<void> {
  return store.write(async ({ db }) => {
    const rival = db.deleteFrom("short_names").where((e) => e.and({ project_uid: projectUid, name }));
    await rival.where("owner", owner === STREAM_OWNER ? "=" : "!=", STREAM_OWNER).execute();
    await db.insertInto("short_names").values({ project_uid: projectUid, name, owner }).execute();
  });
}

export async function forgetName(store: Store, { projectUid, name }: OwnedName): Promise<void> {
  await store.write(({ db }) =>
    db
      .deleteFrom("short_names")
      .where((e) => e.and({ project_uid: projectUid, name }))
      .execute(),
  );
}

export async function forgetProject(store: Store, projectUid: string): Promise<void> {
  await store.write(({ db }) => db.deleteFrom("short_names").where("project_uid", "=", projectUid).execute());
}
