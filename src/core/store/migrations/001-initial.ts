import { type ColumnDefinitionBuilder, sql } from "kysely";
import type { Db } from "../tables.ts";

const required = (column: ColumnDefinitionBuilder) => column.notNull();
const key = (column: ColumnDefinitionBuilder) => column.primaryKey().notNull();
const serial = (column: ColumnDefinitionBuilder) => column.primaryKey().autoIncrement();
const references = (target: string) => (column: ColumnDefinitionBuilder) => column.notNull().references(target);

/** A table that is its own primary index, which spares each look-up a second one. */
const IN_KEY_ORDER = sql`without rowid`;

export async function initial(db: Db): Promise<void> {
  const table = (name: string) => db.schema.createTable(name);
  const inRepository = (name: string) =>
    table(name).addColumn("repository_id", "integer", references("repositories.id"));
  const index = (on: string, ...columns: string[]) =>
    db.schema
      .createIndex(`${on}_by_${columns.join("_")}`)
      .on(on)
      .columns(columns);

  const statements = [
    table("revisions").addColumn("latest", "bigint", required).addColumn("compacted", "bigint", required),
    db.insertInto("revisions").values({ latest: 1, compacted: 1 }),
    table("objects")
      .addColumn("resource", "text", required)
      .addColumn("namespace", "text", required)
      .addColumn("name", "text", required)
      .addColumn("revision", "bigint", required)
      .addColumn("body", "text", required)
      .addPrimaryKeyConstraint("objects_key", ["resource", "namespace", "name"]),
    table("changes")
      .addColumn("revision", "integer", key)
      .addColumn("resource", "text", required)
      .addColumn("before", "text")
      .addColumn("after", "text"),
    index("changes", "resource", "revision"),

    table("repositories")
      .addColumn("id", "integer", serial)
      .addColumn("project_uid", "text", required)
      .addColumn("project", "text", required)
      .addColumn("stream", "text", required)
      .addUniqueConstraint("repositories_key", ["project_uid", "stream"]),
    index("repositories", "project", "stream"),
    table("blobs")
      .modifyEnd(IN_KEY_ORDER)
      .addColumn("digest", "text", key)
      .addColumn("size", "bigint", required)
      .addColumn("created_at", "bigint", required),
    table("images")
      .addColumn("digest", "text", key)
      .addColumn("media_type", "text", required)
      .addColumn("size", "bigint", required)
      .addColumn("subject", "text")
      .addColumn("details", "text")
      .addColumn("manifest", "blob", required),
    index("images", "subject"),
    table("image_parts")
      .modifyEnd(IN_KEY_ORDER)
      .addColumn("image", "text", references("images.digest"))
      .addColumn("part", "text", required)
      .addColumn("role", "text", required)
      .addPrimaryKeyConstraint("image_parts_key", ["image", "role", "part"]),
    index("image_parts", "part", "image"),
    inRepository("repository_images")
      .addColumn("digest", "text", references("images.digest"))
      .addColumn("linked_at", "bigint", required)
      .addColumn("state", "text", required)
      .addColumn("trashed_at", "bigint")
      .addColumn("deferred_by", "text")
      .addPrimaryKeyConstraint("repository_images_key", ["repository_id", "digest"]),
    index("repository_images", "digest", "state"),
    index("repository_images", "deferred_by").where("deferred_by", "is not", null),
    inRepository("remote_images")
      .addColumn("digest", "text", required)
      .addColumn("origin", "text", required)
      .addColumn("insecure", "integer", required)
      .addColumn("importer", "text", required)
      .addColumn("importer_uid", "text", required)
      .addColumn("wanted", "integer", required)
      .addColumn("failure", "text")
      .addPrimaryKeyConstraint("remote_images_key", ["repository_id", "digest"])
      .addForeignKeyConstraint(
        "remote_images_link",
        ["repository_id", "digest"],
        "repository_images",
        ["repository_id", "digest"],
        (constraint) => constraint.onDelete("cascade"),
      ),
    index("remote_images", "wanted"),
    table("import_failures")
      .addColumn("repository_id", "integer", (column) => references("repositories.id")(column).onDelete("cascade"))
      .addColumn("tag", "text", required)
      .addColumn("generation", "bigint", required)
      .addColumn("reason", "text", required)
      .addColumn("message", "text", required)
      .addColumn("since", "bigint", required)
      .addPrimaryKeyConstraint("import_failures_key", ["repository_id", "tag"]),
    inRepository("repository_blobs")
      .addColumn("digest", "text", references("blobs.digest"))
      .addColumn("leased_until", "bigint", required)
      .addColumn("deleted", "integer", (column) => column.notNull().defaultTo(0))
      .addPrimaryKeyConstraint("repository_blobs_key", ["repository_id", "digest"]),
    index("repository_blobs", "digest"),

    inRepository("tags")
      .addColumn("name", "text", required)
      .addColumn("digest", "text")
      .addPrimaryKeyConstraint("tags_key", ["repository_id", "name"]),
    index("tags", "repository_id", "digest"),
    inRepository("tag_history")
      .addColumn("id", "integer", serial)
      .addColumn("tag", "text", required)
      .addColumn("digest", "text")
      .addColumn("source", "text")
      .addColumn("generation", "bigint", required)
      .addColumn("created_at", "bigint", required),
    index("tag_history", "repository_id", "tag", "id"),
    index("tag_history", "repository_id", "digest"),
    inRepository("tag_events")
      .addColumn("id", "integer", serial)
      .addColumn("tag", "text", required)
      .addColumn("action", "text", required)
      .addColumn("digest", "text")
      .addColumn("source", "text")
      .addColumn("actor", "text", required)
      .addColumn("via", "text", required)
      .addColumn("at", "bigint", required),
    index("tag_events", "repository_id", "tag", "id"),
    index("tag_events", "repository_id", "digest"),
    inRepository("image_events")
      .addColumn("id", "integer", serial)
      .addColumn("action", "text", required)
      .addColumn("digest", "text", required)
      .addColumn("actor", "text", required)
      .addColumn("via", "text", required)
      .addColumn("at", "bigint", required),
    index("image_events", "repository_id", "id"),
    inRepository("deleted_streams")
      .addColumn("body", "text", required)
      .addColumn("tags", "text", required)
      .addPrimaryKeyConstraint("deleted_streams_key", ["repository_id"]),

    table("short_names")
      .addColumn("project_uid", "text", required)
      .addColumn("name", "text", required)
      .addColumn("owner", "text", required)
      .addPrimaryKeyConstraint("short_names_key", ["project_uid", "name", "owner"]),

    table("holds")
      .addColumn("holder_resource", "text", required)
      .addColumn("holder_namespace", "text", required)
      .addColumn("holder_name", "text", required)
      .addColumn("holder_kind", "text", required)
      .addColumn("project", "text", required)
      .addColumn("stream", "text", required)
      .addColumn("tag", "text", required)
      .addColumn("digest", "text", required)
      .addColumn("reason", "text", required)
      .addColumn("expires_at", "bigint")
      .addColumn("source", "text", (column) => column.notNull().defaultTo("berth"))
      .addColumn("admitted_uid", "text")
      .addColumn("admitted_after", "bigint"),
    index("holds", "source", "holder_resource"),
    index("holds", "holder_resource", "holder_namespace", "holder_name"),
    index("holds", "project", "stream", "tag", "digest"),
  ];
  for (const statement of statements) await statement.execute();
}
