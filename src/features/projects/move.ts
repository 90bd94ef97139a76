import { learnNames } from "#core/images/published-names";
import { INTERNAL_REGISTRY, RegistryNames } from "#core/images/registry-names";
import { listRepositories, type ProjectKey, transferProject } from "#core/images/repositories";
import { putSpecTags, type SpecTag } from "#core/images/spec-tags";
import { touchStream } from "#core/images/streams";
import { Namespaces } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { ObjectTable } from "#core/store/objects";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { isJsonObject, parseJson, sameJson, stringifyJson } from "#core/support/json";

/** Grants are not moved: they name their project's UID, and are dropped when no namespace stands for that. */
const GRANTS = "grants.berth.dev";
const STORED_KINDS = ["ImageStream", "ImageStreamTag", "ImageStreamImage", "BuildConfig"];

/** A namespace's stored objects, of every kind but grants. */
export async function objectsIn(db: Db, namespace: string): Promise<KubeObject[]> {
  const query = db.selectFrom("objects").select("body").where("resource", "!=", GRANTS);
  const rows = await query.where("namespace", "=", namespace).execute();
  return rows.map(({ body }) => parseJson(body));
}

export async function hasContent(db: Db, { project, projectUid }: ProjectKey): Promise<boolean> {
  return (await listRepositories(db, projectUid)).length > 0 || (await objectsIn(db, project)).length > 0;
}

/**
 * Moves all that the store has of a project to another namespace. References to it follow, from any object. Left as
 * they were, they would run the images of the name's new owner, and give rights to that owner's service accounts.
 */
export async function moveProject(tx: Tx, from: ProjectKey, to: ProjectKey, aliases: readonly string[]): Promise<void> {
  const { db } = tx;
  const names = new RegistryNames({ internal: INTERNAL_REGISTRY, published: INTERNAL_REGISTRY, others: aliases });
  await learnNames(db, names);
  const follow = referenceRenamer(names.all, from.project, to.project);
  const moved = (object: KubeObject) => follow({ ...object, metadata: { ...object.metadata, namespace: to.project } });

  const rows = db.selectFrom("objects").select(["resource", "body"]).where("resource", "!=", Namespaces.plural);
  for (const { resource, body } of await rows.where("body", "like", `%${from.project}%`).execute()) {
    const [table, object] = [new ObjectTable<KubeObject>(resource), parseJson<KubeObject>(body)];
    const isInside = object.metadata?.namespace === from.project;
    if (isInside) await table.remove(tx, keyOf(object));
    const next = isInside ? moved(object) : follow(object);
    if (!sameJson(next, object)) await table.put(tx, next);
  }

  const specTags = db.selectFrom("spec_tags").select(["project", "stream", "body", "owners"]);
  const concerned = specTags.where((e) =>
    e.or([e("project", "=", from.project), e("body", "like", `%${from.project}%`)]),
  );
  for (const { project, stream, body, owners } of await concerned.execute()) {
    const isInside = project === from.project;
    const tag = follow(parseJson<SpecTag>(body));
    if (!isInside && sameJson(tag, parseJson(body))) continue;
    await putSpecTags(tx, { project: isInside ? to.project : project, stream }, [{ tag, owners }]);
    if (!isInside) await touchStream(tx, { project, stream });
  }
  await db.deleteFrom("spec_tags").where("project", "=", from.project).execute();

  for (const { id } of await listRepositories(db, from.projectUid)) {
    const deleted = await db.selectFrom("deleted_streams").select("body").where("repository_id", "=", id).execute();
    for (const row of deleted) {
      const body = stringifyJson(moved(parseJson(row.body)));
      await db.updateTable("deleted_streams").set({ body }).where("repository_id", "=", id).execute();
    }
  }
  await transferProject(tx, from.projectUid, to);
  const holds = db.updateTable("holds").where("source", "=", "berth");
  await holds.set({ project: to.project }).where("project", "=", from.project).execute();
  await holds.set({ holder_namespace: to.project }).where("holder_namespace", "=", from.project).execute();

  // A watch of the old name from an early version would replay the objects to its new owner.
  await db.deleteFrom("changes").execute();
  await db
    .updateTable("revisions")
    .set((e) => ({ compacted: e.ref("latest") }))
    .execute();
}

/** Gives a function that copies an object, with one project in place of another in the names of images and accounts. */
export function referenceRenamer(hosts: readonly string[], from: string, to: string) {
  const anyHost = hosts.map((host) => host.replace(/[.[\]]/g, "\\$&")).join("|");
  const image = new RegExp(`(?<![\\w.]|\\w-)(${anyHost})/${from}/`, "gi");
  const account = new RegExp(`^(system:serviceaccounts?):${from}(?=:|$)`);
  function rename(value: unknown): unknown {
    if (typeof value === "string") return value.replace(image, `$1/${to}/`).replace(account, `$1:${to}`);
    if (Array.isArray(value)) return value.map(rename);
    if (!isJsonObject(value)) return value;
    const copy = Object.fromEntries(Object.entries(value).map(([key, field]) => [key, rename(field)]));
    return value.namespace === from && STORED_KINDS.includes(String(value.kind)) ? { ...copy, namespace: to } : copy;
  }
  return <T extends object>(object: T) => rename(object) as T;
}
