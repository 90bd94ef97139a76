import type { Stats } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Digest } from "#core/images/digest";
import type { LocalReference, RegistryNames } from "#core/images/registry-names";
import type { KubeObject } from "#core/kinds/objects";
import { Failure, hasCode, messageOf } from "#core/support/errors";
import { readUserFile } from "#core/support/files";
import { unpaced } from "#core/support/pace";
import { tryParseYamlDocuments } from "#core/support/yaml-documents";
import { Catalog, type CatalogSource } from "#services/holds/search/catalog";
import { isGuess, type Subject, search } from "#services/holds/search/search";

/** An image of the registry that a file names or, with `guess`, may name. */
export interface ReferenceInFile {
  reference: LocalReference;
  file: string;
  guess: boolean;
}

const MAX_FILE_BYTES = 32 * 1024 * 1024;
const STRUCTURED = /\.(ya?ml|json)$/i;
const SKIPPED_FOLDERS = [".git", "node_modules"];

/** Every image of the registry that a file may mean, or the files below a folder. */
export async function referencesAt(
  path: string,
  { names, contents }: { names: RegistryNames; contents: CatalogSource },
  namespace: string | undefined,
  warn: (text: string) => void,
): Promise<ReferenceInFile[]> {
  const found: ReferenceInFile[] = [];
  for await (const [file, { size }] of filesAt(path, new Set())) {
    if (size > MAX_FILE_BYTES) {
      if (STRUCTURED.test(file)) throw new Failure(`${file} is over ${MAX_FILE_BYTES} bytes`);
      warn(`skipping ${file}, which is over ${MAX_FILE_BYTES} bytes`);
      continue;
    }
    const read = await readUserFile(file, "the manifest");
    // As in the search of a Secret, a second reading with no zeros finds the ASCII in UTF-16 with no byte order mark.
    const texts = [...new Set([read, read.replaceAll("\0", "")])];
    const subjects = texts.flatMap(
      (text) => (STRUCTURED.test(file) && documentsIn(text, namespace)) || [{ document: text, namespace }],
    );
    // Hexadecimal digits with no algorithm in front may be a key, so the server is not asked about them.
    const locate = (digests: Digest[]) =>
      contents.locate(digests.filter((digest) => texts.some((text) => text.includes(digest))));
    const catalog = new Catalog({ ...contents, locate });
    for (const { plain, more } of await search(subjects, { names, catalog, pace: unpaced })) {
      for (const one of [...plain, ...more]) found.push({ reference: one.reference, file, guess: isGuess(one) });
    }
  }
  return found;
}

/** The documents of a file. Undefined if it is not YAML after all, such as a chart's template. */
function documentsIn(text: string, namespace: string | undefined): Subject[] | undefined {
  // With the usual schema, the tag 1.10 would be the number 1.1.
  const documents = tryParseYamlDocuments(text, { schema: "failsafe", merge: true });
  return (documents as ((KubeObject & { items?: unknown }) | null)[] | undefined)
    ?.flatMap((object): (KubeObject | null)[] =>
      typeof object?.kind === "string" && object.kind.endsWith("List") && Array.isArray(object?.items)
        ? object.items
        : [object],
    )
    .map((object) => ({
      document: object,
      namespace: object?.metadata?.namespace ?? namespace,
      encodedKey: object?.kind === "Secret" ? "data" : undefined,
    }));
}

/** Links are followed, but no folder is entered twice. */
async function* filesAt(path: string, entered: Set<string>): AsyncGenerator<[string, Stats]> {
  const stats = await stat(path).catch((error: unknown) => {
    const isBrokenLink = entered.size > 0 && hasCode(error, "ENOENT", "ELOOP");
    if (isBrokenLink) return undefined;
    throw new Failure(`cannot read ${path}: ${hasCode(error, "ENOENT") ? "no such file or folder" : messageOf(error)}`);
  });
  if (stats?.isFile()) yield [path, stats];
  if (!stats?.isDirectory()) return;
  const folder = await realpath(path);
  if (entered.has(folder)) return;
  entered.add(folder);
  for (const name of (await readdir(path)).sort()) {
    if (!SKIPPED_FOLDERS.includes(name)) yield* filesAt(join(path, name), entered);
  }
}
