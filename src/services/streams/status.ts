import type { Digest } from "#core/images/digest";
import { type ImportFailure, readFailures } from "#core/images/import-failures";
import { readChildren } from "#core/images/lookup";
import { formatRepository, type RegistryNames, type RepositoryName } from "#core/images/registry-names";
import { findRemotes, hasRemoteImages, type RemoteImage } from "#core/images/remote";
import { type Repository, repositoryOfStream } from "#core/images/repositories";
import { readSpecTags, type SpecTag } from "#core/images/spec-tags";
import type { StoredStream } from "#core/images/streams";
import { type HistoryItem, readHistory } from "#core/images/tags";
import type { Db } from "#core/store/tables";
import { append, compareText, groupBy } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import { fairPace } from "#core/support/fair-queue";
import { batches, inBatches, type Pace, unresting } from "#core/support/pace";
import { pullSpecOf } from "./resolve.ts";
import type { ImageStream, StatusTag, TagCondition } from "./schemas.ts";
import { nameOf } from "./spec-tags.ts";
import { joinStream } from "./stream-parts.ts";

/** A stream as the API shows it. Its tags may be newer than its resourceVersion, and are never older. */
export async function presentStream(names: RegistryNames, db: Db, stream: StoredStream): Promise<ImageStream> {
  const name = nameOf(stream);
  const pace = db.isTransaction ? unresting() : fairPace(`streams of ${name.project}`);
  const tags = await readSpecTags(db, name, pace);
  return withStatus(names, db, await joinStream({ stream, tags }, pace), pace);
}

/** A stream with its status, which is worked out from the tables at each read. */
export async function withStatus(names: RegistryNames, db: Db, stream: ImageStream, pace: Pace): Promise<ImageStream> {
  const name = nameOf(stream);
  const repository = await repositoryOfStream(db, name);
  const history = repository ? await readHistory(db, repository, undefined, pace) : [];
  const tags = repository ? await statusTags(names, db, repository, stream.spec?.tags ?? [], history, pace) : [];
  return { ...stream, status: { ...repositoryStatus(names, name), tags: tags.length > 0 ? tags : undefined } };
}

export function repositoryStatus(names: RegistryNames, name: RepositoryName) {
  return {
    dockerImageRepository: `${names.internal}/${formatRepository(name)}`,
    publicDockerImageRepository: `${names.published}/${formatRepository(name)}`,
  };
}

/** The status of the tags that are in this history, and of these spec tags if they have failed. */
export async function statusTags(
  names: RegistryNames,
  db: Db,
  repository: Repository,
  specTags: SpecTag[],
  history: HistoryItem[],
  pace: Pace,
): Promise<StatusTag[]> {
  const specNames = specTags.map(({ name }) => name);
  const failures = await readFailures(db, repository, specNames, pace);
  const conditions = new Map([...failures].map(([tag, failure]) => [tag, [importCondition(failure)]]));
  const items = new Map<string, NonNullable<StatusTag["items"]>>();
  const current: HistoryItem[] = [];
  for await (const some of batches(history, pace)) {
    for (const item of some) {
      if (!items.has(item.tag)) current.push(item);
      append(items, item.tag, {
        created: timestamp(item.createdAt),
        dockerImageReference: pullSpecOf(names, repository, item),
        image: item.digest ?? "",
        generation: item.generation,
      });
    }
  }
  if (await hasRemoteImages(db, repository)) {
    for (const { item, copy } of await inBatches(current, (some) => unfinishedCopies(db, repository, some), pace))
      append(conditions, item.tag, copyCondition(item, copy));
  }
  const tags = [...new Set([...items.keys(), ...conditions.keys()])].sort(compareText);
  return tags.map((tag) => ({ tag, items: items.get(tag) ?? [], conditions: conditions.get(tag) }));
}

function importCondition({ since, reason, message, generation }: ImportFailure): TagCondition {
  return { type: "ImportSuccess", status: "False", lastTransitionTime: timestamp(since), reason, message, generation };
}

/** Those of the items whose image, or a child of it, is still to be copied. A copy that fails comes before others. */
async function unfinishedCopies(db: Db, repository: Repository, items: HistoryItem[]) {
  const byImage = groupBy(items, ({ digest }) => digest);
  const roots = [...byImage.keys()].filter((digest) => digest !== null);
  const children = await readChildren(db, roots);
  const remotes = await findRemotes(db, repository, children.keys());
  const wanted = new Map(remotes.filter((remote) => remote.wanted).map((remote) => [remote.digest, remote]));
  return roots.flatMap((root) => {
    const reached = new Set<Digest>([root]);
    for (const digest of reached) for (const child of children.get(digest) ?? []) reached.add(child);
    const parts = [...reached].flatMap((digest) => wanted.get(digest) ?? []);
    const copy = parts.find(({ failure }) => failure) ?? parts[0];
    return copy ? (byImage.get(root) ?? []).map((item) => ({ item, copy })) : [];
  });
}

/** Berth's own condition: the image is pulled from here, but still depends on its origin. */
function copyCondition({ createdAt, generation }: HistoryItem, { failure, origin }: RemoteImage): TagCondition {
  return {
    type: "Copied",
    status: "False",
    lastTransitionTime: timestamp(createdAt),
    reason: failure ? "CopyFailed" : "Copying",
    message: failure ?? `its blobs are being copied from ${origin}`,
    generation,
  };
}
