import { chunks } from "#core/support/collections";
import type { Db } from "../tables.ts";

const STREAMS = "imagestreams.image.openshift.io";

type Fields = { [step: string]: Fields | undefined };

interface Tag {
  name: string;
  from?: { kind?: string; namespace?: string; name?: string };
  reference?: boolean;
  generation?: number;
  referencePolicy?: { type?: string };
}

interface Stream {
  metadata: { managedFields?: { manager?: string; operation?: string; subresource?: string; fieldsV1?: Fields }[] };
  spec?: { tags?: Tag[] };
}

/** Moves the spec tags of image streams, and their managedFields, out of the streams' objects into a table. */
export async function specTags(db: Db): Promise<void> {
  await db.schema
    .createTable("spec_tags")
    .addColumn("project", "text", (column) => column.notNull())
    .addColumn("stream", "text", (column) => column.notNull())
    .addColumn("name", "text", (column) => column.notNull())
    .addColumn("follows", "text")
    .addColumn("import_generation", "bigint")
    .addColumn("is_local", "integer", (column) => column.notNull())
    .addColumn("owners", "text", (column) => column.notNull())
    .addColumn("body", "text", (column) => column.notNull())
    .addPrimaryKeyConstraint("spec_tags_key", ["project", "stream", "name"])
    .execute();
  for (const column of ["follows", "import_generation"] as const) {
    const index = db.schema.createIndex(`spec_tags_by_${column}`).on("spec_tags");
    await index.columns(["project", "stream", column, "name"]).where(column, "is not", null).execute();
  }
  const streams = db.selectFrom("objects").select(["namespace", "name"]).where("resource", "=", STREAMS);
  for (const { namespace, name } of await streams.where("body", "like", '%"tags":[%').execute())
    await moveTagsOf(db, namespace, name);
}

async function moveTagsOf(db: Db, project: string, stream: string): Promise<void> {
  const key = { resource: STREAMS, namespace: project, name: stream };
  const stored = db.selectFrom("objects").select("body");
  const object: Stream = JSON.parse((await stored.where((e) => e.and(key)).executeTakeFirstOrThrow()).body);
  const owners = takeOwners(object);
  const rows = (object.spec?.tags ?? []).map((tag) => ({
    project,
    stream,
    name: tag.name,
    follows: followed(tag, project, stream),
    import_generation: tag.from?.kind === "DockerImage" && !tag.reference ? (tag.generation ?? 0) : null,
    is_local: tag.referencePolicy?.type === "Local" ? (1 as const) : (0 as const),
    owners: JSON.stringify(owners.get(`k:${JSON.stringify({ name: tag.name })}`) ?? {}),
    body: JSON.stringify(tag),
  }));
  for (const some of chunks(rows, 500)) await db.insertInto("spec_tags").values(some).execute();
  delete object.spec?.tags;
  const update = db.updateTable("objects").set({ body: JSON.stringify(object) });
  await update.where((e) => e.and(key)).execute();
}

/** Removes the tags' fields from the managedFields, and gives them by tag and by entry. */
function takeOwners({ metadata }: Stream): Map<string, Fields> {
  const owners = new Map<string, Fields>();
  for (const { operation, manager, subresource = "", fieldsV1 = {} } of metadata.managedFields ?? []) {
    const { "f:spec": spec = {} } = fieldsV1;
    const { "f:tags": tags = {} } = spec;
    for (const step of Object.keys(tags).filter((one) => one.startsWith("k:"))) {
      owners.set(step, { ...owners.get(step), [`${operation} ${manager} ${subresource}`]: tags[step] });
      delete tags[step];
    }
    if (Object.keys(tags).length === 0) delete spec["f:tags"];
    if (Object.keys(spec).length === 0) delete fieldsV1["f:spec"];
  }
  return owners;
}

function followed({ from }: Tag, project: string, stream: string): string | null {
  if (from?.kind !== "ImageStreamTag" || (from.namespace || project) !== project) return null;
  const [tag = "", named = stream] = (from.name ?? "").split(":").reverse();
  return named === stream ? tag : null;
}
