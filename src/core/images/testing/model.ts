import assert from "node:assert/strict";
import { type Digest, digestOf } from "../digest.ts";
import type { LinkState } from "../images.ts";
import { findPullable } from "../pull.ts";
import type { Repository } from "../repositories.ts";
import type { BareRegistry } from "./bare-registry.ts";
import { type ImageFixture, image, index } from "./content.ts";

// A small world, so that the same images are pushed, held, deleted and pushed again all the time.

const plain = ["a", "b", "c", "d", "e", "f"].map((own, at) => image([`base ${at % 2}`, own]));
const [a, b, c, d] = plain as [ImageFixture, ImageFixture, ImageFixture, ImageFixture];
const [ab, bc] = [index([a, b]), index([b, c])];
const referrer = image(["sbom"], { subject: a });

/** Each with the image that it signs. */
export const SIGNATURES = new Map([a, d, ab].map((signed) => [image([`signature of ${signed.digest}`]), signed]));
export const CONTENTS = [
  ...plain,
  ...[ab, bc, index([bc, d])],
  ...[referrer, image(["attestation"], { subject: referrer }), image(["base 0", "scan"], { subject: bc })],
  // It keeps its subject, which keeps it.
  index([d], { subject: d }),
];
const ALL = [...CONTENTS, ...SIGNATURES.keys()];
const BLOBS = new Map(ALL.map((content) => [content, content.blobs.map((blob) => digestOf(blob))]));
const RANK = { absent: 0, deleted: 0, pruned: 1, live: 2 };

/** A hold, as the reference model records it. */
export interface ModelHold {
  place: Place;
  tag?: string;
  content?: ImageFixture;
  until?: number;
}

/** What the model believes of one repository. It shares no code with the pruner. */
export class Place {
  readonly repository: Repository;
  readonly tags = new Map<string, ImageFixture>();
  /** Deleted tags too. */
  readonly lastTagged = new Map<string, ImageFixture>();
  /** The signatures that were pushed, and that nobody deleted. */
  readonly signed = new Set<ImageFixture>();
  /** What was needed at the last check, and how well it could be pulled then. */
  promised = new Map<ImageFixture, number>();
  states = new Map<Digest, LinkState>();

  constructor(repository: Repository) {
    this.repository = repository;
  }

  setTag(tag: string, content: ImageFixture): void {
    this.tags.set(tag, content);
    this.lastTagged.set(tag, content);
  }

  present(): ImageFixture[] {
    return ALL.filter(({ digest }) => this.states.has(digest));
  }

  rankOf({ digest }: ImageFixture): number {
    return RANK[this.states.get(digest) ?? "absent"];
  }

  /**
   * These, and their children, referrers and signatures, as far as they exist. An explicit deletion may take a
   * signature, or a part of an image that was deleted before it was held.
   */
  reach(roots: ImageFixture[], { againstDeletion = false } = {}): Set<ImageFixture> {
    const reached = new Set(roots);
    for (const content of reached) {
      if (againstDeletion ? this.rankOf(content) === 0 : !this.states.has(content.digest)) continue;
      for (const child of content.children) reached.add(child);
      for (const other of ALL) {
        const isSignature = !againstDeletion && this.signed.has(other) && SIGNATURES.get(other) === content;
        if ((isSignature || other.subject === content) && this.states.get(other.digest) !== "deleted")
          reached.add(other);
      }
    }
    return reached;
  }
}

export class Model {
  readonly registry: BareRegistry;
  readonly places: Place[];
  readonly holds = new Map<string, ModelHold>();
  #blobLinks = new Set<string>();
  #checkedAt = "";

  constructor(registry: BareRegistry, repositories: Repository[]) {
    this.registry = registry;
    this.places = repositories.map((repository) => new Place(repository));
  }

  held(place: Place): ImageFixture[] {
    return this.#holdsOn(place).flatMap(({ tag = "", content }) => content ?? place.lastTagged.get(tag) ?? []);
  }

  /** Nothing that is needed is worse off than at the last check, and all that can be pulled is whole. */
  async check(): Promise<void> {
    const { store, now, disk } = this.registry;
    const moment = `${store.commits} ${now} ${disk.size}`;
    if (moment === this.#checkedAt) return;
    this.#checkedAt = moment;
    await this.#observe();
    for (const place of this.places) {
      const needed = place.reach([...this.held(place), ...place.tags.values()]);
      for (const content of needed) {
        const isKept = place.rankOf(content) >= (place.promised.get(content) ?? 0);
        assert(
          isKept,
          `${this.#name(place, content)} is needed, but became ${place.states.get(content.digest) ?? "absent"}`,
        );
      }
      place.promised = new Map([...needed].map((content) => [content, place.rankOf(content)]));
      for (const content of ALL) if (place.rankOf(content) > 0) this.#checkWhole(place, content);
      for (const content of place.tags.values())
        assert.equal(place.states.get(content.digest), "live", `${this.#name(place, content)} is tagged`);
      for (const { tag } of this.#holdsOn(place)) {
        const content = tag && place.lastTagged.get(tag);
        if (!content || place.rankOf(content) === 0) continue;
        assert.equal(
          (await findPullable(store.db, place.repository, tag, now))?.digest,
          content.digest,
          `the tag ${tag}`,
        );
      }
    }
  }

  /** After a prune and an emptying of the trash that spared nothing, only what is needed is left. */
  async checkAllFreed(unsigned: Map<Place, ImageFixture[]>): Promise<void> {
    await this.#observe();
    for (const place of this.places) {
      const needed = place.reach([...this.held(place), ...place.tags.values(), ...(unsigned.get(place) ?? [])]);
      for (const content of place.present()) assert(needed.has(content), `${this.#name(place, content)} was not freed`);
    }
  }

  /** The signatures whose images are not in their repository at all, which makes their tags ordinary ones. */
  straySignatures(): Map<Place, ImageFixture[]> {
    const strayIn = ({ signed, states }: Place) =>
      [...signed].filter((one) => !states.has(SIGNATURES.get(one)?.digest as Digest));
    return new Map(this.places.map((place) => [place, strayIn(place)]));
  }

  #holdsOn(place: Place): ModelHold[] {
    const isOver = ({ until }: ModelHold) => until !== undefined && until <= this.registry.now;
    return [...this.holds.values()].filter((hold) => hold.place === place && !isOver(hold));
  }

  #checkWhole(place: Place, content: ImageFixture): void {
    for (const blob of BLOBS.get(content) ?? []) {
      const isThere = this.#blobLinks.has(`${place.repository.id} ${blob}`) && this.registry.disk.has(blob);
      assert(isThere, `${this.#name(place, content)} has lost a blob`);
    }
    for (const child of content.children)
      assert(place.rankOf(child) >= place.rankOf(content), `${this.#name(place, content)} has lost a child`);
  }

  async #observe(): Promise<void> {
    const { db } = this.registry.store;
    const links = await db.selectFrom("repository_images").select(["repository_id", "digest", "state"]).execute();
    for (const place of this.places) {
      const own = links.filter((link) => link.repository_id === place.repository.id);
      place.states = new Map(own.map(({ digest, state }) => [digest, state]));
    }
    const blobs = await db
      .selectFrom("repository_blobs")
      .select(["repository_id", "digest"])
      .where("deleted", "=", 0)
      .execute();
    this.#blobLinks = new Set(blobs.map((link) => `${link.repository_id} ${link.digest}`));
  }

  #name({ repository }: Place, content: ImageFixture): string {
    return `image ${ALL.indexOf(content)} of ${repository.stream}`;
  }
}

/** Of manifests and bytes, the store that the models share has only what is in their repositories. */
export async function checkNothingElseIsLeft(models: Model[]): Promise<void> {
  const { store, disk } = (models[0] as Model).registry;
  const left = models.flatMap(({ places }) => places.flatMap((place) => place.present()));
  const named = new Set<string>(left.flatMap((content) => BLOBS.get(content) ?? []));
  assert.deepEqual(
    [...disk].filter((blob) => !named.has(blob)),
    [],
    "blobs were not freed",
  );
  const rows = await store.db.selectFrom("images").select("digest").execute();
  assert.equal(rows.length, new Set(left).size, "manifests were not freed");
}
