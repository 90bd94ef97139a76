import { Archive } from "./archive.ts";
import { type Reporter, readContents, type Summary, summarize, verifyContents } from "./contents.ts";

/** Reads a whole backup, and throws at the first damage. */
export async function verifyBackup(folder: string, reporter: Reporter): Promise<Summary> {
  const archive = new Archive(folder);
  const contents = await readContents(archive, await archive.manifest());
  await verifyContents(archive, contents, reporter);
  return summarize(archive, contents);
}
