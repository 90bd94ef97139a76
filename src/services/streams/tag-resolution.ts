import { clearFailures, type FailedTag, noteFailures } from "#core/images/import-failures";
import type { RepositoryName } from "#core/images/registry-names";
import { findRepository, type Repository, type RepositoryKey } from "#core/images/repositories";
import { type Alias, aliasesOf, type SpecTag } from "#core/images/spec-tags";
import type { NeededImage } from "#core/images/staging";
import { moveTags, type StoredStream } from "#core/images/streams";
import { type Actor, currentItems, type TagTarget } from "#core/images/tags";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { groupBy } from "#core/support/collections";
import { Memo } from "#core/support/memo";
import type { Pace } from "#core/support/pace";
import type { Context } from "#runtime/controller/context";
import { problemWith, tagSourceOf } from "./spec-tags.ts";
import type { StreamSource } from "./tag-source.ts";
import { adoptTarget, findTarget, noSuchImage, openStream } from "./tag-target.ts";

/** What the `from` of some spec tags means. It is found with no lock, and then stored in a few statements a batch. */
export interface Resolution {
  tags: string[];
  targets: Map<string, TagTarget>;
  images: NeededImage[];
  failures: FailedTag[];
  /** They are resolved in the transaction, or one could miss a move of its tag. */
  aliases: Alias[];
}

/** Finds the image of each tag. One of another registry is left to the import controller. */
export async function resolveTags(context: Context, own: RepositoryKey, tags: SpecTag[], pace: Pace) {
  const resolution: Resolution = { tags: [], targets: new Map(), images: [], failures: [], aliases: [] };
  const sources = new Memo();

  async function find(db: Db, source: StreamSource): Promise<{ origin?: Repository; target?: TagTarget }> {
    const isOwn = source.from.project === own.project && source.from.stream === own.stream;
    // A stream that is made anew may take the images that its repository still has.
    const origin = isOwn ? await findRepository(db, own) : (await openStream(db, source.from))?.repository;
    const target = origin && (await findTarget(db, origin, source));
    if (origin && target?.digest)
      resolution.images.push({ digest: target.digest, store: (tx, into) => adoptTarget(tx, origin, into, target) });
    return { origin, target };
  }

  async function resolve(tag: SpecTag, source: StreamSource): Promise<void> {
    const { origin, target } = await sources.once(source, () => context.store.read((db) => find(db, source)));
    if (target) return void resolution.targets.set(tag.name, target);
    const { reason, message } = noSuchImage(source);
    const mustExist = tag.from?.kind !== "DockerImage" && (!origin || source.kind === "image");
    if (mustExist) throw problemWith(own, tag, message);
    // OpenShift accepts a missing source and manifests rely on that, so it is only a warning.
    resolution.failures.push({ tag: tag.name, generation: tag.generation ?? 0, reason, message });
  }

  for (const tag of tags) {
    const source = tagSourceOf(context, own, tag);
    resolution.tags.push(tag.name);
    if (source?.kind === "reference") resolution.targets.set(tag.name, { digest: null, source: source.name });
    else if (source?.kind === "alias") resolution.aliases.push({ name: tag.name, follows: source.tag });
    else if (source && source.kind !== "outside") await resolve(tag, source);
    await pace();
  }
  return resolution;
}

/** Moves the tags. Their spec and their images must have been stored. */
export async function applyResolution(
  tx: Tx,
  repository: Repository,
  stream: StoredStream,
  { tags, targets, failures, aliases }: Resolution,
  actor: Actor,
): Promise<void> {
  await clearFailures(tx, repository, tags);
  await noteFailures(tx, repository, failures);
  const moves = aliases.length > 0 ? await withAliases(tx.db, repository, targets, aliases) : targets;
  await moveTags(tx, repository, stream, moves, actor);
}

/** Adds a move for each new alias whose tag has an image, unless it follows a tag that moves anyway. */
async function withAliases(db: Db, repository: Repository, targets: Map<string, TagTarget>, aliases: Alias[]) {
  const followed = [...new Set(aliases.map(({ follows }) => follows))];
  refuseCycles(repository, await aliasesOf(db, repository, followed), aliases);
  const current = await currentItems(db, repository, followed);
  const moves = new Map(targets);
  for (const { name, follows } of aliases) {
    const item = current.get(follows);
    if (item) moves.set(name, item);
  }
  for (const { name } of await aliasesOf(db, repository, moves.keys())) moves.delete(name);
  return moves;
}

/** `all` has the new aliases and every alias that leads to one. An alias is sound if its chain leaves them. */
function refuseCycles(own: RepositoryName, all: Alias[], added: Alias[]): void {
  const followedBy = groupBy(all, ({ follows }) => follows);
  const unsound = new Map(all.map(({ name, follows }) => [name, follows]));
  const sound = [...followedBy.keys()].filter((tag) => !unsound.has(tag));
  for (const tag of sound) for (const { name } of followedBy.get(tag) ?? []) sound.push(name);
  for (const tag of sound) unsound.delete(tag);

  const chain = new Set<string>();
  for (let name = added.find((alias) => unsound.has(alias.name))?.name; name; name = unsound.get(name)) {
    if (chain.has(name)) throw problemWith(own, { name }, "is an alias of itself");
    chain.add(name);
  }
}
