import type { Generated, Kysely } from "kysely";

// Times are milliseconds since 1970. An absent namespace, tag or digest in a key is the empty string.

type Digest = `sha${256 | 512}:${string}`;

/** The columns of every table, as of the latest migration. */
export interface Tables {
  settings: { key: string; value: string };
  /** One row: the revision of the latest change, and of the latest that has left the feed. */
  revisions: { latest: number; compacted: number };
  objects: { resource: string; namespace: string; name: string; revision: number; body: string };
  changes: { revision: number; resource: string; before: string | null; after: string | null };

  /** The console's one-time links and sessions. Each token is sealed under a secret that only a browser has. */
  console_passes: { id: string; kind: "link" | "session"; owner: string; sealed: string; expires_at: number };

  /** The audit log. `owner` is the user, or all service accounts of a project; `size` is that of `body`, which is JSON. */
  audit_events: { id: Generated<number>; at: number; owner: string; size: number; body: string };

  /** Who owns a short name, as a project first resolved it: a registry, or with "" the project's own stream. */
  short_names: { project_uid: string; name: string; owner: string };

  repositories: { id: Generated<number>; project_uid: string; project: string; stream: string };
  blobs: { digest: Digest; size: number; created_at: number };
  /** With S3: the object that has each blob's bytes. */
  bucket_objects: { digest: string; key: string };
  /** With S3: the open uploads. `layout` is JSON, and says which parts and objects have their bytes. */
  bucket_uploads: { id: string; stem: string; version: number; layout: string; touched_at: number };
  images: {
    digest: Digest;
    media_type: string;
    size: number;
    subject: Digest | null;
    manifest: Buffer;
    /** JSON: what the image API shows of the config blob. */
    details: string | null;
  };
  /** What a manifest names: its config and layers, or an index's children. */
  image_parts: { image: Digest; part: Digest; role: "blob" | "child" };
  repository_images: {
    repository_id: number;
    digest: Digest;
    /** When it was last pushed, tagged or restored. */
    linked_at: number;
    /** A pruned image comes back when it is pulled; a deleted one does not. */
    state: "live" | "pruned" | "deleted";
    trashed_at: number | null;
    /** Who asked for it to be pruned while something needed it. */
    deferred_by: string | null;
  };
  /**
   * An imported image some of whose blobs are only in another registry. That is no damage: they are pulled through.
   * An image with no row here is whole. An index never has one; its children may.
   */
  remote_images: {
    repository_id: number;
    digest: Digest;
    /** The repository that has the blobs, such as `quay.io/team/app`. */
    origin: string;
    insecure: 0 | 1;
    /** The project whose pull secrets reached it. */
    importer: string;
    importer_uid: string;
    /** Whether its blobs are to be copied here, and why that last failed. */
    wanted: 0 | 1;
    failure: string | null;
  };
  /** Why a spec tag could not be given its image. */
  import_failures: {
    repository_id: number;
    tag: string;
    generation: number;
    reason: string;
    message: string;
    since: number;
  };
  repository_blobs: {
    repository_id: number;
    digest: Digest;
    /** A lease keeps a blob that no manifest names yet, while its push goes on. */
    leased_until: number;
    /** A deleted blob cannot be pulled, but stays for the images in the trash. */
    deleted: Generated<0 | 1>;
  };
  /** The tags of each ImageStream's spec, apart from its object, so that a change of one does not write them all. */
  spec_tags: {
    project: string;
    stream: string;
    name: string;
    /** JSON: the spec tag. The next three columns are derived from it. */
    body: string;
    /** For an alias: the tag of the same stream that it follows. */
    follows: string | null;
    /** For a tag that is imported: its generation. */
    import_generation: number | null;
    is_local: 0 | 1;
    /** JSON: the tag's part of each entry of the stream's managedFields. */
    owners: string;
  };
  /** The newest item of each tag's history, for pulls and listings. */
  tags: { repository_id: number; name: string; digest: Digest | null };
  tag_history: {
    id: Generated<number>;
    repository_id: number;
    tag: string;
    digest: Digest | null;
    /** The name of the image, if it is in another registry. */
    source: string | null;
    generation: number;
    created_at: number;
  };
  /** Every move and deletion of a tag. It is never pruned. */
  tag_events: {
    id: Generated<number>;
    repository_id: number;
    tag: string;
    action: "set" | "deleted";
    /** What the tag was set to, or what it pointed at when it was deleted. */
    digest: Digest | null;
    source: string | null;
    actor: string;
    via: string;
    at: number;
  };
  /** Every move of an image into or out of the trash. It is never pruned. */
  image_events: {
    id: Generated<number>;
    repository_id: number;
    /** With "blob-purged", the digest is that of a config or a layer of a purged image. */
    action: "deferred" | "pruned" | "deleted" | "restored" | "expired" | "purged" | "blob-purged";
    digest: Digest;
    actor: string;
    via: string;
    at: number;
  };
  /** JSON: an image stream as it was last deleted, and the names of the tags that went with it. */
  deleted_streams: { repository_id: number; body: string; tags: string };
  /** References as their holders spell them. They are resolved to digests when something is to be removed. */
  holds: {
    /** Empty for the cluster that the store serves. */
    holder_cluster: Generated<string>;
    holder_resource: string;
    holder_namespace: string;
    holder_name: string;
    holder_kind: string;
    project: string;
    stream: string;
    tag: string;
    digest: Digest | "";
    reason: string;
    expires_at: number | null;
    /** What recorded the hold: a write of Berth's own object, a cluster's watch, admission, or the sweep. */
    source: Generated<"berth" | "cluster" | "admission" | "sweep">;
    /** The holder may mean the image, and does not spell it out. */
    guess: Generated<0 | 1>;
    /** For an admission: the object's UID, and the resourceVersion that the write replaces. */
    admitted_uid: string | null;
    admitted_after: number | null;
  };
  /** Whole lines, each after its time. `start` and `size` count characters of the whole log, whose middle may be gone. */
  build_logs: { build_uid: string; start: number; size: number; text: string };
}

export type Db = Kysely<Tables>;
