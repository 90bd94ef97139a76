import { type ImportFailure, readFailures } from "#core/images/import-failures";
import { withChildren } from "#core/images/lookup";
import { formatRepository, type RegistryNames } from "#core/images/registry-names";
import { listWanted, type RemoteImage } from "#core/images/remote";
import { type Repository, repositoryOfStream } from "#core/images/repositories";
import type { StoredStream } from "#core/images/streams";
import { type HistoryItem, readHistory } from "#core/images/tags";
import type { Db } from "#core/store/tables";
import { compareText, groupBy } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import { pullSpecOf } from "./resolve.ts";
import type { ImageStream, StatusTag, TagCondition } from "./schemas.ts";
import { nameOf, specTagsByName } from "./spec-tags.ts";

/** A stream with its status, which is worked out from the tables at each read. With `only`, just that tag's. */
export async function withStatus(
  names: RegistryNames,
  db: Db,
  stream: StoredStream,
  only?: string,
): Promise<ImageStream> {
  const name = nameOf(stream);
  const repository = await repositoryOfStream(db, name);
  const tags = repository ? await readStatusTags(names, db, stream, repository, only) : [];
  const status = {
    dockerImageRepository: `${names.internal}/${formatRepository(name)}`,
    publicDockerImageRepository: `${names.published}/${formatRepository(name)}`,
    tags: tags.length > 0 ? tags : undefined,
  };
  return { ...stream, status };
}

async function readStatusTags(
  names: RegistryNames,
  db: Db,
  stream: StoredStream,
  repository: Repository,
  only: string | undefined,
): Promise<StatusTag[]> {
  const history = groupBy(await readHistory(db, repository, only), ({ tag }) => tag);
  const [failures, copies] = [await readFailures(db, repository), await listWanted(db, repository)];
  const specTags = specTagsByName(stream);
  const failing = [...failures.keys()].filter((tag) => specTags.has(tag) && (only ?? tag) === tag);

  const tags: StatusTag[] = [];
  for (const tag of [...new Set([...history.keys(), ...failing])].sort(compareText)) {
    const items = history.get(tag) ?? [];
    const failure = specTags.has(tag) ? failures.get(tag) : undefined;
    const conditions = [failure && importCondition(failure), await copyCondition(db, items[0], copies)].filter(
      (condition) => condition !== undefined,
    );
    tags.push({
      tag,
      items: items.map((item) => ({
        created: timestamp(item.createdAt),
        dockerImageReference: pullSpecOf(names, repository, item),
        image: item.digest ?? "",
        generation: item.generation,
      })),
      conditions: conditions.length > 0 ? conditions : undefined,
    });
  }
  return tags;
}

function importCondition({ since, reason, message, generation }: ImportFailure): TagCondition {
  return { type: "ImportSuccess", status: "False", lastTransitionTime: timestamp(since), reason, message, generation };
}

/** Berth's own condition: the image is pulled from here, but still depends on its origin. */
async function copyCondition(
  db: Db,
  item: HistoryItem | undefined,
  copies: RemoteImage[],
): Promise<TagCondition | undefined> {
  if (!item?.digest || copies.length === 0) return undefined;
  const reached = await withChildren(db, [item.digest]);
  const parts = copies.filter(({ digest }) => reached.has(digest));
  const part = parts.find(({ failure }) => failure) ?? parts[0];
  if (!part) return undefined;
  return {
    type: "Copied",
    status: "False",
    lastTransitionTime: timestamp(item.createdAt),
    reason: part.failure ? "CopyFailed" : "Copying",
    message: part.failure ?? `its blobs are being copied from ${part.origin}`,
    generation: item.generation,
  };
}
