import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import type { Digest } from "./digest.ts";
import type { RepositoryName } from "./registry-names.ts";

/** A repository belongs to its project's UID, so a new project of the same name inherits nothing. */
export interface RepositoryKey extends RepositoryName {
  readonly projectUid: string;
}

/** A stored repository. It outlives its image stream, so that what runs from a deleted stream can still be pulled. */
export interface Repository extends RepositoryKey {
  readonly id: number;
}

const COLUMNS = ["id", "project_uid as projectUid", "project", "stream"] as const;

export function findRepository(db: Db, { projectUid, stream }: RepositoryKey): Promise<Repository | undefined> {
  const query = db.selectFrom("repositories").select(COLUMNS);
  return query.where((e) => e.and({ project_uid: projectUid, stream })).executeTakeFirst();
}

/** The repository of an existing stream: of those with its name, the newest, since an older one's project is gone. */
export function repositoryOfStream(db: Db, { project, stream }: RepositoryName): Promise<Repository | undefined> {
  const query = db.selectFrom("repositories").select(COLUMNS);
  return query
    .where((e) => e.and({ project, stream }))
    .orderBy("id", "desc")
    .executeTakeFirst();
}

export async function ensureRepository({ db }: Tx, key: RepositoryKey): Promise<Repository> {
  const { projectUid, project, stream } = key;
  const insert = db.insertInto("repositories").values({ project_uid: projectUid, project, stream }).returning(COLUMNS);
  return (await findRepository(db, key)) ?? insert.executeTakeFirstOrThrow();
}

/** Lists all repositories, or those of one project, in order of name. */
export function listRepositories(db: Db, projectUid?: string): Promise<Repository[]> {
  const query = db.selectFrom("repositories").select(COLUMNS).orderBy("project").orderBy("stream");
  return (projectUid ? query.where("project_uid", "=", projectUid) : query).execute();
}

export function repositoryById(db: Db, id: number): Promise<Repository> {
  return db.selectFrom("repositories").select(COLUMNS).where("id", "=", id).executeTakeFirstOrThrow();
}

/** The repositories that have an image, live or in the trash. */
export function repositoriesWith(db: Db, digest: Digest): Promise<Repository[]> {
  const having = db.selectFrom("repository_images").select("repository_id").where("digest", "=", digest);
  return db.selectFrom("repositories").select(COLUMNS).where("id", "in", having).orderBy("id").execute();
}

export type ProjectKey = Pick<RepositoryKey, "project" | "projectUid">;

/** Moves everything stored under a project's old UID to the namespace that adopted the project. */
export async function transferProject({ db }: Tx, fromUid: string, to: ProjectKey): Promise<void> {
  const { project, projectUid: project_uid } = to;
  await db.updateTable("repositories").set({ project, project_uid }).where("project_uid", "=", fromUid).execute();
  await db.updateTable("short_names").set({ project_uid }).where("project_uid", "=", fromUid).execute();
  const importer = { importer: project, importer_uid: project_uid };
  await db.updateTable("remote_images").set(importer).where("importer_uid", "=", fromUid).execute();
}
