import { LRUCache } from "lru-cache";
import { type Blobs, leaseBlob } from "#core/images/blobs";
import { putCopy, requireNotPurged } from "#core/images/copy-writes";
import type { Digest } from "#core/images/digest";
import { RegistryError } from "#core/images/errors";
import { readDetails } from "#core/images/image-details";
import type { NewImage } from "#core/images/images";
import { type Descriptor, neededBlobsOf } from "#core/images/manifest";
import { MAX_NESTING } from "#core/images/parts";
import { ensureRepository, type Repository, type RepositoryKey } from "#core/images/repositories";
import type { Store } from "#core/store/store";
import { formatBytes } from "#core/support/amounts";
import { sum, uniqueBy } from "#core/support/collections";
import { forEachConcurrently } from "#core/support/concurrency";
import { HOUR, MINUTE, SECOND } from "#core/support/duration";
import { Failure } from "#core/support/errors";
import type { Context } from "#runtime/controller/context";
import type { FetchedManifest, RegistryClient } from "#runtime/registry-client/client";
import { storeBlob } from "#services/registry/pull-through";
import type { Budget } from "./budget.ts";
import { childrenFor } from "./stored.ts";

/** An outside repository, as one project reaches it, and where its copies go. */
export interface Source {
  client: RegistryClient;
  repository: string;
  target: RepositoryKey;
}

const BLOBS_AT_ONCE = 4;
const MIN_BYTES_PER_SECOND = 10_000;
const MAX_MANIFESTS = 64;
const MAX_MANIFEST_BYTES = 16 * 1024 * 1024;
const MAX_REFERRERS = 32;
/** The tags by which cosign attaches things to a digest. The first stands in for the referrers API. */
const SIGNATURE_SUFFIXES = ["", ".sig", ".att", ".sbom"];

/** Copies images from other registries, byte for byte. */
export class Transfer {
  readonly #context: Context;
  readonly #blobs: Blobs;
  readonly #budget: Budget;
  /** A registry counts each GET of a manifest as a pull, so one that is tried again is not asked for again. */
  readonly #manifests = new LRUCache<string, FetchedManifest>({
    maxSize: MAX_MANIFEST_BYTES,
    sizeCalculation: ({ bytes }) => bytes.length + 1000,
    ttl: 24 * HOUR,
  });

  constructor(context: Context, blobs: Blobs, budget: Budget) {
    this.#context = context;
    this.#blobs = blobs;
    this.#budget = budget;
  }

  /** Copies an image for these platforms. It appears whole or not at all. */
  async copy(source: Source, digest: Digest, platforms: readonly string[], tag?: string): Promise<void> {
    const { store } = this.#context;
    const { client, repository, target } = source;
    await requireNotPurged(store.db, [digest]);
    const images = await this.#fetchManifests(source, digest, platforms);
    await requireNotPurged(store.db, [...images.keys()]);

    const needed = [...images.values()].flatMap(({ manifest }) => neededBlobsOf(manifest));
    const missing: Descriptor[] = [];
    for (const blob of uniqueBy(needed, (one) => one.digest))
      if (!(await this.#reuse(target, blob))) missing.push(blob);
    const manifestBytes = sum([...images.values()].map(({ bytes }) => bytes.length));
    await this.#budget.spend(sum(missing.map(({ size }) => size)) + manifestBytes, async () => {
      await forEachConcurrently(missing, BLOBS_AT_ONCE, (blob) =>
        storeBlob(this.#blobs, target, blob, unlessTooSlow(client.getBlob(repository, blob), store)),
      );
      const described: NewImage[] = [];
      for (const image of images.values())
        described.push({ ...image, details: await readDetails(this.#blobs.bytes, image.manifest) });
      await store.write(async (tx) => putCopy(tx, await ensureRepository(tx, target), described, tag));
    });
  }

  /** Copies what is attached to a manifest, by the referrers API or by a tag. */
  async copySignatures(source: Source, subject: Digest, platforms: readonly string[]): Promise<void> {
    const { client, repository } = source;
    const referrers = (await client.listReferrers(repository, subject).catch(unlessAbsent)) ?? [];
    for (const { digest } of referrers.slice(0, MAX_REFERRERS)) await this.copy(source, digest, platforms);
    for (const suffix of subject.startsWith("sha256:") ? SIGNATURE_SUFFIXES : []) {
      const tag = `${subject.replace(":", "-")}${suffix}`;
      const digest = await client.findDigest(repository, tag).catch(unlessAbsent);
      if (digest) await this.copy(source, digest, platforms, tag);
    }
  }

  /** Each manifest comes after its children. The registry has just shown this project each of them. */
  async #fetchManifests({ client, repository, target }: Source, root: Digest, platforms: readonly string[]) {
    const images = new Map<Digest, FetchedManifest>();
    let [count, bytes] = [0, 0];
    const add = async (digest: Digest, depth: number): Promise<void> => {
      if (++count > MAX_MANIFESTS || bytes > MAX_MANIFEST_BYTES || depth > MAX_NESTING)
        throw new Failure(`it has over ${MAX_MANIFESTS} manifests, 16 MiB of them, or ${MAX_NESTING} nested indexes`);
      const key = `${target.projectUid} ${target.stream} ${digest}`;
      const known = this.#manifests.get(key);
      if (known) await client.findDigest(repository, digest);
      const fetched = known ?? (await client.getManifest(repository, digest));
      this.#manifests.set(key, fetched);
      bytes += fetched.bytes.length;
      for (const child of childrenFor(fetched.manifest, platforms))
        if (!images.has(child.digest)) await add(child.digest, depth + 1);
      images.set(digest, fetched);
    };
    await add(root, 0);
    return images;
  }

  /** Links a blob that some project has from the same origin. A digest alone proves nothing: a manifest can name any. */
  async #reuse(target: RepositoryKey, { digest, size }: Descriptor): Promise<boolean> {
    const { store } = this.#context;
    const source: Repository | undefined = await store.db
      .selectFrom("repository_blobs as link")
      .innerJoin("repositories", "repositories.id", "link.repository_id")
      .select(["id", "project", "project_uid as projectUid", "stream"])
      .where((e) => e.and({ digest, stream: target.stream, deleted: 0 }))
      .executeTakeFirst();
    if (!source || (await this.#blobs.bytes.size(digest)) !== size) return false;
    return store.write((tx) => leaseBlob(tx, source, target, digest));
  }
}

/** A copy under way has one of a few turns and a part of the budget, which a slow registry must not keep for good. */
async function* unlessTooSlow(content: AsyncIterable<Buffer>, { now }: Store): AsyncGenerator<Buffer> {
  let deadline = now() + MINUTE;
  for await (const chunk of content) {
    deadline += (chunk.length / MIN_BYTES_PER_SECOND) * SECOND;
    if (now() > deadline)
      throw new Failure(`a layer comes too slowly, at under ${formatBytes(MIN_BYTES_PER_SECOND)} a second`);
    yield chunk;
  }
}

/** Registries have many ways of saying that they have no such thing. */
function unlessAbsent(error: unknown): undefined {
  if (error instanceof RegistryError && error.status < 500 && error.status !== 429) return undefined;
  throw error;
}
