import type { BlobStore } from "#core/store/blob-store";
import { Store, type Tx } from "#core/store/store";
import { openTestStore } from "#core/store/testing/test-store";
import { type Pace, unpaced } from "#core/support/pace";
import { Blobs, leaseBlob } from "../blobs.ts";
import { type Digest, digestOf } from "../digest.ts";
import type { Holder } from "../holder.ts";
import { replaceHolds } from "../holds.ts";
import { parseManifest } from "../manifest.ts";
import { executePlan, expiry, makePlan, pruning, type RemovalStage } from "../prune.ts";
import type { PrunePolicy } from "../prune-plan.ts";
import { acceptPush } from "../push.ts";
import { ensureRepository, listRepositories, type Repository } from "../repositories.ts";
import { unlinkUnusedBlobs } from "../trash.ts";
import type { ImageFixture } from "./content.ts";

export const ACTOR = { user: "tester", via: "test" };

/** How a test paces a prune, and how many images go in one transaction. */
export interface PruneRunOptions {
  pace?: Pace;
  batch?: number;
}

/** What registries share that are replicas of one another. Each works on a project of its own. */
export interface Replica {
  url: string;
  disk: Set<string>;
  project: string;
}

/** The store and the code of src/core/images with no server around them, in memory and on a clock of its own. */
export class BareRegistry {
  now = Date.UTC(2030, 0);
  /** The blobs whose bytes exist. */
  disk = new Set<string>();
  /** Called before each commit and each removal of bytes. It throws to stand for a crash. */
  beforeEffect = (): void => undefined;
  store!: Store;
  blobs!: Blobs;
  #project = { project: "team", projectUid: "uid" };

  static async open(replica?: Replica): Promise<BareRegistry> {
    const registry = new BareRegistry();
    const now = () => registry.now;
    const store = await (replica ? Store.open(replica.url, now) : openTestStore(":memory:", now));
    if (replica) {
      registry.disk = replica.disk;
      registry.#project = { project: replica.project, projectUid: replica.project };
    }
    const { disk } = registry;
    const write = store.write.bind(store);
    store.write = <T>(work: (tx: Tx) => Promise<T>, options?: { dryRun?: boolean }) =>
      write(async (tx) => {
        const result = await work(tx);
        registry.beforeEffect();
        return result;
      }, options);
    // Like a bucket, it decides what is a blob in the store's transactions.
    const bytes: Pick<BlobStore, "commitUpload" | "remove" | "list"> = {
      commitUpload: async (_id, _size, digest) => ({
        record: async () => void disk.add(digest),
        tidy: async () => undefined,
      }),
      remove: (digest) =>
        write(async ({ db }) => {
          registry.beforeEffect();
          const row = db
            .selectFrom("blobs")
            .select("size")
            .where("digest", "=", digest as Digest);
          if (!replica || !(await row.executeTakeFirst())) disk.delete(digest);
        }),
      async *list() {
        yield* [...disk];
      },
    };
    return Object.assign(registry, { store, blobs: new Blobs(store, bytes as BlobStore) });
  }

  repository(stream: string): Promise<Repository> {
    return this.store.write((tx) => ensureRepository(tx, { ...this.#project, stream }));
  }

  /** The first half of a push: like a client, it sends only the blobs that the repository lacks. */
  async upload(repository: Repository, { blobs }: ImageFixture): Promise<void> {
    for (const blob of blobs) {
      const digest = digestOf(blob);
      if (!(await this.store.write((tx) => leaseBlob(tx, repository, repository, digest))))
        await this.blobs.commit(repository, "upload", digest, blob.length);
    }
  }

  putManifest(repository: Repository, { digest, bytes }: ImageFixture, tag?: string): Promise<void> {
    const image = { digest, bytes, manifest: parseManifest(bytes) };
    return this.store.write((tx) => acceptPush(tx, repository, image, tag ? [tag] : [], ACTOR));
  }

  async push(repository: Repository, content: ImageFixture, tag?: string): Promise<void> {
    for (const child of content.children) await this.push(repository, child);
    await this.upload(repository, content);
    await this.putManifest(repository, content, tag);
  }

  hold(
    name: string,
    wanted?: { repository: Repository; tag?: string; digest?: Digest; until?: number },
  ): Promise<void> {
    const holder: Holder = { resource: "pods", kind: "Pod", namespace: this.#project.project, name };
    const holds = (wanted ? [wanted] : []).map(({ repository, tag, digest, until }) => ({
      reference: { ...repository, tag, digest },
      reason: "it runs the image",
      until,
    }));
    return this.store.write((tx) => replaceHolds(tx, holder, holds));
  }

  prune(policy: PrunePolicy = { keepYoungerThanMs: 0, keepTagRevisions: 0 }, options: PruneRunOptions = {}) {
    return this.#run(pruning(policy), options);
  }

  async emptyTrash(keepYoungerThanMs = 0, options: PruneRunOptions = {}) {
    const done = await this.#run(expiry(keepYoungerThanMs), options);
    for (const { repository } of done) await unlinkUnusedBlobs(this.store, repository, options.pace ?? unpaced);
    await this.blobs.collect(options.pace);
    return done;
  }

  async #run(stage: RemovalStage, { pace = unpaced, batch }: PruneRunOptions) {
    const plans = [];
    for (const repository of await listRepositories(this.store.db, this.#project.projectUid))
      plans.push(await makePlan(this.store, stage, repository, pace));
    const done = [];
    for (const plan of plans) done.push(await executePlan(this.store, stage, plan, { actor: ACTOR, pace, batch }));
    return done;
  }
}
