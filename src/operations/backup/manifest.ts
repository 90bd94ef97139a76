import { z } from "zod";
import { type Digest, digestOf, isDigest } from "#core/images/digest";
import { STORE_FORMAT } from "#core/store/migrate";
import { Failure } from "#core/support/errors";
import { formatJson } from "#core/support/files";

/** Of the backup's own layout. The tables in it have the format of the store that they came from. */
const BACKUP_FORMAT = 1;

const piece = z.object({ digest: z.string().refine(isDigest) as z.ZodType<Digest>, size: z.int().nonnegative() });

const schema = z.object({
  createdAt: z.iso.datetime(),
  /** The release that made it. */
  version: z.string(),
  store: z.object({ id: z.string().optional(), format: z.int().positive() }),
  /** Each is a list of rows. */
  tables: z.record(z.string(), piece),
  /** A list of the data directory's files. */
  files: piece,
  hasCluster: z.boolean(),
});

/** Some content in a backup. */
export type Piece = z.infer<typeof piece>;
export type Manifest = z.infer<typeof schema>;

export class DamagedBackup extends Failure {
  override name = "DamagedBackup";

  constructor(folder: string, why: string) {
    super(`the backup in ${folder} is damaged: ${why}`);
  }
}

export function formatManifest(backup: Manifest): string {
  const checksum = digestOf(JSON.stringify(backup));
  return formatJson({ berthBackupFormat: BACKUP_FORMAT, checksum, backup });
}

export function parseManifest(text: string, folder: string): Manifest {
  let outer: { berthBackupFormat?: number; checksum?: string; backup?: Manifest } | null;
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
