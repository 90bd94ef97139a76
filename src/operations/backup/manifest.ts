import { z } from "zod";
import { type Digest, digestOf, isDigest } from "#core/images/digest";
import { STORE_FORMAT } from "#core/store/migrate";
import { Failure } from "#core/support/errors";
import { formatJson } from "#core/support/files";

/** The version of the backup's own layout. Its tables have the format of the store that they came from. */
const BACKUP_FORMAT = 1;

const objectSchema = z.object({
  digest: z.string().refine(isDigest) as z.ZodType<Digest>,
  size: z.int().nonnegative(),
});

const schema = z.object({
  createdAt: z.iso.datetime(),
  /** The release that made it. */
  version: z.string(),
  store: z.object({ id: z.string().optional(), format: z.int().positive() }),
  /** By table name, the list of its rows. */
  tables: z.record(z.string(), objectSchema),
  /** A list of the data directory's files. */
  files: objectSchema,
  hasCluster: z.boolean(),
});

/** One file of a backup, named by its digest: a blob, a file's content, or a list. */
export type BackupObject = z.infer<typeof objectSchema>;
export type BackupManifest = z.infer<typeof schema>;

export class DamagedBackup extends Failure {
  override name = "DamagedBackup";

  constructor(folder: string, why: string) {
    super(`the backup in ${folder} is damaged: ${why}`);
  }
}

export function formatManifest(backup: BackupManifest): string {
  const checksum = digestOf(JSON.stringify(backup));
  return formatJson({ berthBackupFormat: BACKUP_FORMAT, checksum, backup });
}

export function parseManifest(text: string, folder: string): BackupManifest {
  let outer: { berthBackupFormat?: number; checksum?: string; backup?: BackupManifest } | null;
  try {
    outer = JSON.parse(text);
  } catch {
    throw new DamagedBackup(folder, "its manifest is not JSON");
  }
  const { berthBackupFormat: format = 0, checksum, backup } = outer ?? {};
  if (format > BACKUP_FORMAT || Number(backup?.store?.format) > STORE_FORMAT)
    throw new Failure(`the backup in ${folder} is from a newer Berth (${backup?.version ?? "unknown"}); use that one`);
  const { data } = schema.safeParse(backup);
  if (!data || checksum !== digestOf(JSON.stringify(backup)))
    throw new DamagedBackup(folder, "its manifest does not match its checksum");
  return data;
}
