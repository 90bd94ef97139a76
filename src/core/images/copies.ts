import { createHash } from "node:crypto";
import type { KubeObject, ObjectKey } from "#core/kinds/objects";
import { ObjectTable } from "#core/store/objects";
import type { Db } from "#core/store/tables";
import type { Digest } from "./digest.ts";
import type { Holder } from "./holder.ts";
import { formatReference, parseReference } from "./reference.ts";
import type { RepositoryName } from "./registry-names.ts";

// A project keeps its copies of an outside repository in a repository of its own, which has no image stream. Here an
// outside image is always named in full, with a tag or a digest and never both.

/** An object that needs an outside image. */
export interface CopyUser extends Pick<Holder, "resource" | "kind" | "name"> {
  /** The workload that it is or belongs to, such as `Deployment/web`. */
  workload: string;
  /** Set if only its pods or its builds name the image. `build` is the number of the last that did. */
  indirect?: { build?: number };
}

/** How another registry fails to serve an image. */
export interface Loss {
  cause: "missing" | "refused" | "throttled" | "unreachable";
  message: string;
  since: number;
  /** A node has met the loss, so it stands until this time whatever the registry tells the server. */
  until?: number;
}

/** All that a project knows of one outside image. */
export interface CopyRecord extends KubeObject {
  image: string;
  users: CopyUser[];
  /** The digest that each workload last ran for the tag, and when. */
  ran: Record<string, { digest: Digest; at: number }>;
  /** The workloads that name the image and want no copy. */
  optedOut: string[];
  /** What a workload gets that has not run the image. */
  digest?: Digest;
  /** What the registry last gave for the name. */
  upstream?: Digest;
  needsLogin?: boolean;
  refusedSince?: number;
  loss?: Loss;
  /** Why the last attempt to copy failed. */
  failure?: { message: string; since: number };
  /** Why the cluster would refuse a pod that names the copy. */
  policyRefusal?: string;
}

export const copyTable = new ObjectTable<CopyRecord>("imagecopies.berth.dev");

const COPY_PREFIX = "copy--";
const COPY_NAME = new RegExp(`^${COPY_PREFIX}.+--[a-f0-9]{32}$`);
/** The same for SQL's LIKE. */
export const LIKE_A_COPY = `${COPY_PREFIX}%--${"_".repeat(32)}`;

export function isCopyRepository({ stream }: Pick<RepositoryName, "stream">): boolean {
  return COPY_NAME.test(stream);
}

/** The repository with an outside image's copies. Its name proves the origin, so the hash is too long to collide. */
export function copyRepository(project: string, image: string): RepositoryName {
  const { registry, path } = parseReference(image);
  const label = (path.split("/").at(-1) ?? "").slice(0, 30).match(/[a-z0-9]+/g) ?? [];
  return { project, stream: `${COPY_PREFIX}${label.join("-")}--${hashOf(formatReference({ registry, path }), 32)}` };
}

export function copyKey(project: string, image: string): Required<ObjectKey> {
  return { namespace: project, name: `${copyRepository(project, image).stream}.${hashOf(image, 12)}` };
}

/** The records of the images that a repository has the copies of. */
export function recordsIn(db: Db, { project, stream }: RepositoryName): Promise<CopyRecord[]> {
  return copyTable.list(db, { namespace: project, prefix: `${stream}.` });
}

/** The digest that stands in for the image in a workload. */
export function digestFor({ ran, digest }: CopyRecord, workload: string | undefined): Digest | undefined {
  return (workload ? ran[workload]?.digest : undefined) ?? digest;
}

/** Every digest that the record leads to, whether or not something still needs it. */
export function digestsIn({ ran, digest }: CopyRecord): Digest[] {
  return [...new Set([...Object.values(ran).map((run) => run.digest), ...(digest ? [digest] : [])])];
}

/** The holds that outside references have on a repository. They follow from the records, and so are never stale. */
export async function copyHolds(db: Db, repository: RepositoryName) {
  const records = isCopyRepository(repository) ? await recordsIn(db, repository) : [];
  return records.flatMap((record) =>
    record.users.flatMap(({ resource, kind, name, workload }) => {
      const digest = digestFor(record, workload);
      const holder: Holder = { resource, kind, namespace: repository.project, name };
      return digest ? { digest, holder, reason: `it needs ${record.image}, and this is the copy` } : [];
    }),
  );
}

function hashOf(text: string, length: number): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
