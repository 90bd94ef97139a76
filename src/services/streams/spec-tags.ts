import { clearFailures, noteFailure } from "#core/images/import-failures";
import type { RepositoryName } from "#core/images/registry-names";
import { wantCopy } from "#core/images/remote";
import { type Repository, repositoryOfStream } from "#core/images/repositories";
import { aliasedTag, isLocal, moveTag, type SpecTag, type StoredStream } from "#core/images/streams";
import { type Actor, currentItem, type TagTarget } from "#core/images/tags";
import type { Tx } from "#core/store/store";
import { compareText } from "#core/support/collections";
import { Failure } from "#core/support/errors";
import { sameJson } from "#core/support/json";
import { invalid } from "#runtime/api/errors";
import type { Call } from "#runtime/api/resource";
import { authorize } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { layersAction } from "#services/registry/access";
import { ImageStreams } from "./schemas.ts";
import { parseTagSource, type TagSource } from "./tag-source.ts";
import { adoptTarget, findTarget, noSuchImage, type OpenStream, openStream } from "./tag-target.ts";

// A spec tag that is new or changed takes the stream's next generation, and is resolved when the stream is stored.

export function nameOf({ metadata }: StoredStream): RepositoryName {
  return { project: metadata?.namespace ?? "", stream: metadata?.name ?? "" };
}

export function actorOf({ user }: Call): Actor {
  return { user: user.name, via: "api" };
}

/** The spec tags as they are to be stored: defaulted, in order, and each with its generation. */
export function prepareSpecTags(sent: StoredStream, previous: StoredStream | undefined): SpecTag[] {
  const before = specTagsByName(previous);
  const nextGeneration = (previous?.metadata?.generation ?? 0) + 1;
  const intent = ({ from, reference, importPolicy }: SpecTag) => [from, Boolean(reference), importPolicy?.importMode];
  const tags = (sent.spec?.tags ?? []).map((sentTag) => {
    const tag: SpecTag = {
      ...sentTag,
      from: sentTag.from && { ...sentTag.from, kind: sentTag.from.kind || "DockerImage" },
      importPolicy: { ...sentTag.importPolicy, importMode: sentTag.importPolicy?.importMode ?? "Legacy" },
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
  const tags = specTagsByName(stream);
  for (const tag of stream.spec?.tags ?? []) {
    if (tags.get(tag.name) !== tag) throw problemWith(stream, tag, "is set twice");
    // The import policy can change while the generation stays.
    sourceOf(context, stream, tag);
  }
  for (const tag of changedTags(stream, previous)) {
    const source = sourceOf(context, stream, tag);
    if (source?.kind === "alias" && leadsBackTo(tag, tags, own))
      throw problemWith(stream, tag, "is an alias of itself");
    if (source && "from" in source) await authorize(context.authority, call.user, layersAction(source.from, "pull"));
  }
}

/** Points each changed tag at what its `from` names. An outside image is left to the import controller. */
export async function applySpecTags(
  context: Context,
  tx: Tx,
  stream: StoredStream,
  previous: StoredStream | undefined,
  call: Call,
): Promise<void> {
  const actor = actorOf(call);
  const repository = (await repositoryOfStream(tx.db, nameOf(stream))) as Repository;

  async function targetOf(tag: SpecTag, source: TagSource | undefined): Promise<TagTarget | undefined> {
    if (!source || source.kind === "outside") return undefined;
    if (source.kind === "reference") return { digest: null, source: source.name };
    if (source.kind === "alias") return currentItem(tx.db, repository, source.tag);

    const origin = await openStream(tx.db, source.from);
    const target = origin && (await findTarget(tx.db, origin, source));
    if (target) return adoptTarget(tx, origin.repository, repository, target).then(() => target);
    const { reason, message } = noSuchImage(source);
    const mustExist = tag.from?.kind !== "DockerImage" && (!origin || source.kind === "image");
    if (mustExist) throw problemWith(stream, tag, message);
    // OpenShift accepts a missing source and manifests rely on that, so it is only a warning.
    call.warn(`tag ${tag.name}: ${message}`);
    await noteFailure(tx, repository, tag.name, { generation: tag.generation ?? 0, reason, message });
    return undefined;
  }

  for (const tag of changedTags(stream, previous)) {
    await clearFailures(tx, repository, tag.name);
    const target = await targetOf(tag, sourceOf(context, stream, tag));
    if (target) await moveTag(tx, repository, stream, { tag: tag.name, target, actor });
  }
  await copyLocalTags(tx, { stream, repository }, previous);
}

/** Asks for a copy of the image of each tag whose reference policy has just become Local. */
export async function copyLocalTags(
  tx: Tx,
  { stream, repository }: OpenStream,
  previous: StoredStream | undefined,
): Promise<void> {
  const before = specTagsByName(previous);
  for (const tag of stream.spec?.tags ?? []) {
    if (!isLocal(tag) || isLocal(before.get(tag.name))) continue;
    const item = await currentItem(tx.db, repository, tag.name);
    if (item?.digest) await wantCopy(tx, repository, item.digest);
  }
}

export function specTagsByName(stream: StoredStream | undefined): Map<string, SpecTag> {
  return new Map(stream?.spec?.tags?.map((tag) => [tag.name, tag]));
}

function changedTags(stream: StoredStream, previous: StoredStream | undefined): SpecTag[] {
  const before = specTagsByName(previous);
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
