import type { RepositoryName } from "#core/images/registry-names";
import { findRepository, type Repository, type RepositoryKey } from "#core/images/repositories";
import { aliasesOf, type SpecTag } from "#core/images/spec-tags";
import type { NeededImage } from "#core/images/staging";
import type { TagTarget } from "#core/images/tags";
import type { Db } from "#core/store/tables";
import { groupBy } from "#core/support/collections";
import { Memo } from "#core/support/memo";
import type { Pace } from "#core/support/pace";
import type { Context } from "#runtime/controller/context";
import { problemWith, tagSourceOf } from "./spec-tags.ts";
import type { TagMove } from "./tag-moves.ts";
import type { StreamSource } from "./tag-source.ts";
import { adoptTarget, findTarget, noSuchImage, openStream } from "./tag-target.ts";

/** Finds, with no lock, what the `from` of each tag means, and the images that the stream then needs. */
export async function resolveTags(context: Context, own: RepositoryKey, tags: SpecTag[], pace: Pace) {
  const images: NeededImage[] = [];
  const sources = new Memo();

  async function find(db: Db, source: StreamSource): Promise<{ origin?: Repository; target?: TagTarget }> {
    const isOwn = source.from.project === own.project && source.from.stream === own.stream;
    // A stream that is made anew may take the images that its repository still has.
    const origin = isOwn ? await findRepository(db, own) : (await openStream(db, source.from))?.repository;
    const target = origin && (await findTarget(db, origin, source));
    if (origin && target?.digest)
      images.push({ digest: target.digest, store: (tx, into) => adoptTarget(tx, origin, into, target) });
    return { origin, target };
  }

  async function moveOf(tag: SpecTag): Promise<TagMove> {
    const { name } = tag;
    const source = tagSourceOf(context, own, tag);
    if (!source || source.kind === "outside") return { name };
    if (source.kind === "reference") return { name, target: { digest: null, source: source.name } };
    if (source.kind === "alias") return { name, follows: source.tag };

    const { origin, target } = await sources.once(source, () => context.store.read((db) => find(db, source)));
    if (target) return { name, target };
    const { message } = noSuchImage(source);
    const mustExist = tag.from?.kind !== "DockerImage" && (!origin || source.kind === "image");
    if (mustExist) throw problemWith(own, tag, message);
    // OpenShift accepts a missing source and manifests rely on that, so it is only a warning.
    return { name, missing: message };
  }

  const moves: TagMove[] = [];
  for (const tag of tags) {
    moves.push(await moveOf(tag));
    await pace();
  }
  return { moves, images };
}

/** Refuses new aliases, whose spec has been stored, if one leads back to itself. */
export async function refuseCycles(db: Db, own: RepositoryName, moves: TagMove[]): Promise<void> {
  const added = moves.filter(({ follows }) => follows).map(({ name }) => name);
  // Every member of a cycle is among the aliases that lead to a new one. Those whose chains leave that set are sound.
  const all = await aliasesOf(db, own, added);
  const followedBy = groupBy(all, ({ follows }) => follows);
  const unsound = new Map(all.map(({ name, follows }) => [name, follows]));
  const sound = [...followedBy.keys()].filter((tag) => !unsound.has(tag));
  for (const tag of sound) for (const { name } of followedBy.get(tag) ?? []) sound.push(name);
  for (const tag of sound) unsound.delete(tag);

  const chain = new Set<string>();
  for (let name = added.find((alias) => unsound.has(alias)); name; name = unsound.get(name)) {
    if (chain.has(name)) throw problemWith(own, { name }, "is an alias of itself");
    chain.add(name);
  }
}
