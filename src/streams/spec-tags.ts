import { authorize } from "../api/authority.ts";
import type { Context } from "../api/context.ts";
import { invalid } from "../api/errors.ts";
import type { Call } from "../api/resource.ts";
import { linkImage } from "../images/images.ts";
import { findByPrefix } from "../images/lookup.ts";
import { formatRepository, type RepositoryName } from "../images/registry-names.ts";
import { type Repository, repositoryOfStream } from "../images/repositories.ts";
import { aliasedTag, moveTag, type SpecTag, type StoredStream, streamKey, streamTable } from "../images/streams.ts";
import { type Actor, currentItem, type TagTarget } from "../images/tags.ts";
import { layersAction } from "../registry/access.ts";
import type { Tx } from "../store/store.ts";
import { compareText } from "../support/collections.ts";
import { Failure } from "../support/errors.ts";
import { sameJson } from "../support/json.ts";
import { ImageStreams } from "./schemas.ts";
import { parseTagSource, type TagSource } from "./tag-source.ts";

// A spec tag that is new or changed takes the stream's next generation, and is resolved when the stream is stored.

export function nameOf({ metadata }: StoredStream): RepositoryName {
  return { project: metadata?.namespace ?? "", stream: metadata?.name ?? "" };
}

/** The spec tags as they are to be stored: defaulted, in order, and each with its generation. */
export function prepareSpecTags(sent: StoredStream, previous: StoredStream | undefined): SpecTag[] {
  const before = byName(previous);
  const nextGeneration = (previous?.metadata?.generation ?? 0) + 1;
  const intent = ({ from, reference, importPolicy }: SpecTag) => [from, Boolean(reference), importPolicy?.importMode];
  const tags = (sent.spec?.tags ?? []).map((sentTag) => {
    const tag: SpecTag = {
      ...sentTag,
      from: sentTag.from && { ...sentTag.from, kind: sentTag.from.kind || "DockerImage" },
      importPolicy: { importMode: "Legacy", ...sentTag.importPolicy },
      referencePolicy: { type: sentTag.referencePolicy?.type ?? "Source" },
    };
    const old = before.get(tag.name);
    const unchanged = old && tag.generation !== 0 && sameJson(intent(old), intent(tag));
    return { ...tag, generation: unchanged ? old.generation : nextGeneration };
  });
  return tags.sort((a, b) => compareText(a.name, b.name));
}

/** Refuses tags that make no sense, or that take an image which the caller may not pull. */
export async function checkSpecTags(
  context: Context,
  stream: StoredStream,
  previous: StoredStream | undefined,
  call: Call,
): Promise<void> {
  const own = nameOf(stream);
  const tags = byName(stream);
  for (const tag of stream.spec?.tags ?? [])
    if (tags.get(tag.name) !== tag) throw problemWith(stream, tag, "is set twice");
  for (const tag of changedTags(stream, previous)) {
    const source = sourceOf(context, stream, tag);
    if (source?.kind === "alias" && leadsBackTo(tag, tags, own))
      throw problemWith(stream, tag, "is an alias of itself");
    if (source && "from" in source) await authorize(context.authority, call.user, layersAction(source.from, "pull"));
  }
}

/** Points each changed tag at what its `from` names. */
export async function applySpecTags(
  context: Context,
  tx: Tx,
  stream: StoredStream,
  previous: StoredStream | undefined,
  actor: Actor,
): Promise<void> {
  const repository = (await repositoryOfStream(tx.db, nameOf(stream))) as Repository;
  for (const tag of changedTags(stream, previous)) {
    const source = sourceOf(context, stream, tag);
    const target = source && (await fetchTarget(tx, repository, source));
    if (target) await moveTag(tx, repository, stream, { tag: tag.name, target, actor });
    else if (source && "from" in source) {
      const wanted = source.kind === "tag" ? `:${source.tag}` : `@${source.digestPrefix}`;
      throw problemWith(stream, tag, `there is no image ${formatRepository(source.from)}${wanted}`);
    }
  }
}

/** Finds a source's image, and links it to the repository so that it no longer depends on where it came from. */
async function fetchTarget(tx: Tx, repository: Repository, source: TagSource): Promise<TagTarget | undefined> {
  const { db } = tx;
  if (source.kind === "reference") return { digest: null, source: source.name };
  if (source.kind === "alias") return currentItem(db, repository, source.tag);

  const origin = (await streamTable.get(db, streamKey(source.from))) && (await repositoryOfStream(db, source.from));
  if (!origin) return undefined;
  const digest = source.kind === "image" ? await findByPrefix(db, origin, source.digestPrefix) : undefined;
  const target = source.kind === "tag" ? await currentItem(db, origin, source.tag) : digest && { digest, source: null };
  if (target?.digest) await linkImage(tx, origin, repository, target.digest);
  return target;
}

function byName(stream: StoredStream | undefined): Map<string, SpecTag> {
  return new Map(stream?.spec?.tags?.map((tag) => [tag.name, tag]));
}

function changedTags(stream: StoredStream, previous: StoredStream | undefined): SpecTag[] {
  const before = byName(previous);
  return (stream.spec?.tags ?? []).filter(({ name, generation }) => before.get(name)?.generation !== generation);
}

function leadsBackTo(start: SpecTag, tags: Map<string, SpecTag>, own: RepositoryName): boolean {
  const chain = new Set([start]);
  for (const tag of chain) {
    const next = tags.get(aliasedTag(tag, own) ?? "");
    if (next === start) return true;
    if (next) chain.add(next);
  }
  return false;
}

function sourceOf({ names }: Context, stream: StoredStream, tag: SpecTag): TagSource | undefined {
  try {
    return parseTagSource(tag, nameOf(stream), names);
  } catch (error) {
    throw error instanceof Failure ? problemWith(stream, tag, error.message) : error;
  }
}

function problemWith(stream: StoredStream, tag: SpecTag, message: string): Error {
  return invalid(ImageStreams, nameOf(stream).stream, [{ field: `spec.tags[${tag.name}].from`, message }]);
}
