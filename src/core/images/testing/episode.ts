import assert from "node:assert/strict";
import { DAY, HOUR, MINUTE } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { unpaced } from "#core/support/pace";
import { LEASE_MS } from "../blobs.ts";
import { copyKey, copyRepository, copyTable } from "../copies.ts";
import { putCopy } from "../copy-writes.ts";
import { deleteBlob, deleteManifest, deleteTags } from "../delete.ts";
import { digestOf } from "../digest.ts";
import { linkImage } from "../images.ts";
import { parseManifest } from "../manifest.ts";
import { expiry, makePlan, pruning } from "../prune.ts";
import { requestPrune, settleDeferred } from "../prune-requests.ts";
import { findPullable, restoreForPull } from "../pull.ts";
import { deletedTags, restoreTags } from "../restore.ts";
import { ensureStream, moveTags } from "../streams.ts";
import { ACTOR, BareRegistry, type PruneRunOptions, type Replica } from "./bare-registry.ts";
import { type ImageFixture, signatureTag } from "./content.ts";
import { CONTENTS, checkNothingElseIsLeft, Model, type Place, SIGNATURES } from "./model.ts";

const TAGS = ["latest", "dev", "prod"];
const OUTSIDE = "quay.example/vendor/app";
const HOLDERS = ["one", "two", "three", "four"];
const AGES = [0, 0, 0, HOUR, DAY];

class Crash extends Error {}

/** Plays `steps` random steps from a seed, and checks the model after each. It throws with what led to a fault. */
export function playEpisode(seed: number, steps: number): Promise<void> {
  return play([{ seed }], steps);
}

/**
 * Plays an episode for each seed, all at once, each through connections of its own to one database. They push the same
 * images to their own projects, so that each keeps removing the manifests and blobs that another is just linking to.
 */
export function playOnReplicas(url: string, seeds: number[], steps: number): Promise<void> {
  const disk = new Set<string>();
  return play(
    seeds.map((seed) => ({ seed, replica: { url, disk, project: `team-${seed}` } })),
    steps,
  );
}

async function play(players: { seed: number; replica?: Replica }[], steps: number): Promise<void> {
  const models = await Promise.all(players.map(({ replica }) => openModel(replica)));
  const playOne = async (model: Model, at: number) => {
    const seed = players[at]?.seed ?? 0;
    const episode = new Episode(model, seed);
    try {
      while (episode.trail.length < steps) await episode.step();
      await episode.finish();
    } catch (cause) {
      const last = episode.trail.slice(-12).join(", ");
      throw new Error(`seed ${seed}, step ${episode.trail.length}: ${messageOf(cause)} (after ${last})`, { cause });
    }
  };
  try {
    await Promise.all(models.map(playOne));
    await checkNothingElseIsLeft(models);
  } finally {
    await Promise.all(models.map(({ registry }) => registry.store.close()));
  }
}

async function openModel(replica: Replica | undefined): Promise<Model> {
  const registry = await BareRegistry.open(replica);
  const repositories = [];
  for (const stream of ["app", "lib", copyRepository("", OUTSIDE).stream])
    repositories.push(await registry.repository(stream));
  return new Model(registry, repositories);
}

class Episode {
  readonly trail: string[] = [];
  readonly #model: Model;
  readonly #registry: BareRegistry;
  #random: number;
  #isPruning = false;
  /** A push that has sent its blobs, and not yet its manifest. */
  #halfPushed: { place: Place; content: ImageFixture; since: number } | undefined;

  constructor(model: Model, seed: number) {
    this.#model = model;
    this.#registry = model.registry;
    this.#random = seed;
  }

  async step(): Promise<void> {
    const [name, act] = this.#pick(this.#isPruning ? this.#shortSteps : [...this.#shortSteps, ...this.#longSteps]);
    this.trail.push(name);
    this.#registry.now += 1;
    await act(this.#pick(this.#model.places), this.#pick(CONTENTS), this.#pick(TAGS));
    await this.#model.check();
  }

  async finish(): Promise<void> {
    this.#registry.now += LEASE_MS;
    await this.#model.check();
    const stray = this.#model.straySignatures();
    await this.#registry.prune();
    await this.#registry.emptyTrash();
    await this.#model.check();
    await this.#model.checkAllFreed(stray);
  }

  /** These also happen between the transactions of a prune. */
  readonly #shortSteps = weighted([
    [4, "push", (place, content, tag) => this.#push(place, content, tag)],
    [2, "push by digest", (place, content) => this.#push(place, content)],
    [1, "sign", (place) => this.#sign(place)],
    [2, "half a push", (place, content, tag) => this.#halfPush(place, content, tag)],
    [2, "move a tag", (place, content, tag) => this.#moveTag(place, content, tag)],
    [2, "delete a tag", (place, _, tag) => this.#deleteTag(place, tag)],
    [1, "restore a tag", (place, _, tag) => this.#restoreTag(place, tag)],
    [2, "delete a manifest", (place, content) => this.#deleteManifest(place, content)],
    [1, "delete a blob", (place, content) => this.#deleteBlob(place, content)],
    [4, "hold a digest", (place, content) => this.#hold({ place, content })],
    [2, "hold a tag", (place, _, tag) => this.#hold({ place, tag })],
    [3, "keep a copy", (_, content) => this.#keepCopy(content)],
    [3, "name an outside image", (_, content, tag) => this.#nameOutside(tag, content)],
    [1, "stop naming an outside image", (_, __, tag) => this.#nameOutside(tag)],
    [1, "release", () => this.#hold()],
    [
      2,
      "ask for a prune",
      ({ repository }, { digest }) => this.#write((tx) => requestPrune(tx, repository, digest, ACTOR)),
    ],
    [1, "pull", (place, content) => this.#pull(place, content)],
    [1, "dry run", (place) => this.#dryRun(place)],
    [1, "clock jump", () => this.#jump()],
  ]);

  readonly #longSteps = weighted([
    [3, "prune", () => this.#interleave((options) => this.#registry.prune(this.#policy(), options))],
    [3, "empty the trash", () => this.#interleave((options) => this.#registry.emptyTrash(this.#pick(AGES), options))],
    [1, "settle", () => this.#interleave(({ pace }) => settleDeferred(this.#registry.store, pace, pace))],
  ]);

  /** Runs a job with other steps between its transactions. Some runs crash, and the server starts again. */
  async #interleave(job: (options: Required<PruneRunOptions>) => Promise<unknown>): Promise<void> {
    const registry = this.#registry;
    let effectsLeft = this.#below(4) === 0 ? this.#below(6) : Number.POSITIVE_INFINITY;
    const fuse = () => {
      if (effectsLeft-- <= 0) throw new Crash();
    };
    const pace = async () => {
      registry.beforeEffect = () => undefined;
      await this.#model.check();
      if (this.#below(4) === 0) await this.step();
      registry.beforeEffect = fuse;
    };
    this.#isPruning = true;
    try {
      await job({ pace, batch: 1 + this.#below(4) });
    } catch (error) {
      if (!(error instanceof Crash)) throw error;
      this.trail.push("crash");
      registry.beforeEffect = () => undefined;
      await registry.blobs.removeLeftovers(new AbortController().signal);
    }
    registry.beforeEffect = () => undefined;
    this.#isPruning = false;
  }

  async #push(place: Place, content: ImageFixture, tag?: string): Promise<void> {
    await this.#registry.push(place.repository, content, tag);
    if (tag) place.setTag(tag, content);
    // A manifest ends the leases of its blobs, and keeps them itself from then on.
    this.#abandonIfShared(
      place,
      [content, ...descendantsOf(content)].flatMap(({ blobs }) => blobs),
    );
  }

  async #sign(place: Place): Promise<void> {
    const [signature, signed] = this.#pick([...SIGNATURES]);
    await this.#registry.push(place.repository, signature, signatureTag(signed));
    place.signed.add(signature);
  }

  async #halfPush(place: Place, content: ImageFixture, tag: string): Promise<void> {
    const earlier = this.#halfPushed;
    this.#halfPushed = undefined;
    if (earlier && this.#registry.now - earlier.since < LEASE_MS) {
      await this.#registry.putManifest(earlier.place.repository, earlier.content, tag);
      earlier.place.setTag(tag, earlier.content);
    } else if (content.children.length === 0) {
      await this.#registry.upload(place.repository, content);
      this.#halfPushed = { place, content, since: this.#registry.now };
    }
  }

  #abandonIfShared(place: Place, blobs: Buffer[]): void {
    const { place: pushedTo, content } = this.#halfPushed ?? {};
    if (pushedTo === place && content?.blobs.some((own) => blobs.some((blob) => blob.equals(own))))
      this.#halfPushed = undefined;
  }

  /** As `oc tag` does, from either repository. */
  async #moveTag(place: Place, content: ImageFixture, tag: string): Promise<void> {
    const source = this.#pick(this.#model.places);
    if (source.states.get(content.digest) !== "live") return;
    await this.#write(async (tx) => {
      await linkImage(tx, source.repository, place.repository, content.digest);
      const target = { digest: content.digest, source: null };
      await moveTags(tx, place.repository, await ensureStream(tx, place.repository), [[tag, target]], ACTOR);
    });
    place.setTag(tag, content);
  }

  async #deleteTag(place: Place, tag: string): Promise<void> {
    await this.#write((tx) => deleteTags(tx, place.repository, [tag], ACTOR));
    place.tags.delete(tag);
  }

  async #restoreTag(place: Place, tag: string): Promise<void> {
    const { repository } = place;
    await this.#write(async (tx) => {
      const wanted = (await deletedTags(tx.db, repository)).filter((deleted) => deleted.tag === tag);
      await restoreTags(tx, repository, wanted, ACTOR);
    });
    const last = place.lastTagged.get(tag);
    if (last && place.states.has(last.digest)) place.setTag(tag, last);
  }

  async #deleteManifest(place: Place, content: ImageFixture): Promise<void> {
    const { result } = await this.#write((tx) => deleteManifest(tx, place.repository, content.digest, ACTOR));
    if (result !== "deleted") return;
    const held = place.reach(this.#model.held(place), { againstDeletion: true });
    assert(!held.has(content), "a held manifest was deleted");
    for (const [tag, tagged] of place.tags) if (tagged === content) place.tags.delete(tag);
    for (const one of place.promised.keys()) if (!held.has(one)) place.promised.delete(one);
  }

  /** Only of an image that is needed. One that is held in the trash comes first, since only its hold protects it. */
  async #deleteBlob(place: Place, content: ImageFixture): Promise<void> {
    const held = [...place.reach(this.#model.held(place), { againstDeletion: true })];
    const inTrash = held.find(({ digest, blobs }) => place.states.get(digest) === "pruned" && blobs.length > 0);
    const [blob] = (inTrash ?? content).blobs;
    if (!blob || !(inTrash || place.states.get(content.digest) === "live")) return;
    assert.equal((await this.#write((tx) => deleteBlob(tx, place.repository, digestOf(blob)))).result, "needed");
  }

  async #hold(wanted?: { place: Place; tag?: string; content?: ImageFixture }): Promise<void> {
    const name = this.#pick(HOLDERS);
    const until = this.#below(5) === 0 ? this.#registry.now + HOUR : undefined;
    const { place, tag, content } = wanted ?? {};
    await this.#registry.hold(name, place && { repository: place.repository, tag, digest: content?.digest, until });
    if (wanted) this.#model.holds.set(name, { ...wanted, until });
    else this.#model.holds.delete(name);
  }

  async #keepCopy(content: ImageFixture): Promise<void> {
    const place = this.#copies;
    const parts = [content, ...descendantsOf(content)].reverse();
    for (const part of parts) await this.#registry.upload(place.repository, part);
    const images = parts.map(({ digest, bytes }) => ({ digest, bytes, manifest: parseManifest(bytes) }));
    await this.#write((tx) => putCopy(tx, place.repository, images));
    this.#abandonIfShared(
      place,
      parts.flatMap(({ blobs }) => blobs),
    );
  }

  /** A workload has last run `content` for the tag, whatever the tag gives by now. */
  async #nameOutside(tag: string, content?: ImageFixture): Promise<void> {
    const [place, image, workload] = [this.#copies, `${OUTSIDE}:${tag}`, "Deployment/web"];
    const record = {
      metadata: copyKey(place.repository.project, image),
      image,
      users: content ? [{ resource: "deployments.apps", kind: "Deployment", name: "web", workload }] : [],
      ran: { [workload]: { digest: (content ?? this.#pick(CONTENTS)).digest, at: 0 } },
      digest: this.#pick(CONTENTS).digest,
      optedOut: [],
    };
    await this.#write((tx) => copyTable.put(tx, record));
    if (content) this.#model.holds.set(image, { place, content });
    else this.#model.holds.delete(image);
  }

  get #copies(): Place {
    return this.#model.places.at(-1) as Place;
  }

  async #pull(place: Place, content: ImageFixture): Promise<void> {
    const { store, now } = this.#registry;
    const image = await findPullable(store.db, place.repository, content.digest, now);
    assert.equal(image !== undefined, place.rankOf(content) > 0);
    if (image?.state === "pruned") await restoreForPull(store, image, ACTOR.user);
  }

  /** The last look before a removal would hide a plan that is wrong, but a dry run reports that plan. */
  async #dryRun(place: Place): Promise<void> {
    const held = new Set([...place.reach(this.#model.held(place))].map(({ digest }) => digest));
    for (const stage of [pruning(this.#policy()), expiry(0)]) {
      const { remove } = await makePlan(this.#registry.store, stage, place.repository, unpaced);
      assert(!remove.some(({ digest }) => held.has(digest)), "a dry run would remove what is held");
    }
  }

  async #jump(): Promise<void> {
    this.#registry.now += this.#pick([MINUTE, HOUR, 20 * DAY]);
  }

  get #write() {
    return this.#registry.store.write;
  }

  #policy() {
    return { keepYoungerThanMs: this.#pick(AGES), keepTagRevisions: this.#below(3) };
  }

  #pick<T>(items: readonly T[]): T {
    return items[this.#below(items.length)] as T;
  }

  /** SplitMix32. */
  #below(limit: number): number {
    this.#random = (this.#random + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.#random ^ (this.#random >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) % limit;
  }
}

type Act = (place: Place, content: ImageFixture, tag: string) => Promise<unknown>;

function weighted(steps: [weight: number, name: string, act: Act][]): [string, Act][] {
  return steps.flatMap(([weight, name, act]) => Array.from({ length: weight }, (): [string, Act] => [name, act]));
}

function descendantsOf({ children }: ImageFixture): ImageFixture[] {
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}
