import { LRUCache } from "lru-cache";
import type { Blobs } from "#core/images/blobs";
import { type CopyRecord, copyRepository, copyTable, digestsIn } from "#core/images/copies";
import { COPIER, withdrawCopies } from "#core/images/copy-writes";
import type { Digest } from "#core/images/digest";
import { findImage } from "#core/images/images";
import { neededBlobsOf } from "#core/images/manifest";
import { restoreImage } from "#core/images/restore";
import { formatKey, keyOf, type ObjectKey } from "#core/kinds/objects";
import type { Cluster } from "#core/kube/cluster";
import { identityOnly } from "#core/kube/informer";
import { MINUTE, SECOND } from "#core/support/duration";
import { Failure, messageOf } from "#core/support/errors";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { projectUidOf } from "#services/streams/repositories";
import type { Budget } from "./budget.ts";
import type { Copies } from "./copies.ts";
import { causeOf, registryKey } from "./origins.ts";
import { MIN_PROBE_GAP_MS, PROBE_TIMEOUT_MS, probe, probeGapMs } from "./probe.ts";
import { endOfGrace, type ProjectImage, projectImageOf, updateRecord, wantedDigests } from "./records.ts";
import { storedManifests } from "./stored.ts";
import { type Source, Transfer } from "./transfer.ts";

/** Has an image's registry asked again soon, and thoroughly, because a pod has met or may meet a change. */
export type Recheck = (record: ObjectKey) => void;

/** What this leader remembers of a record. */
interface Progress {
  probedAt: number;
  /** The digests and platforms that were needed then. */
  needs?: string;
  isSuspect?: boolean;
  policyAskedAt: number;
  usedAt: number;
}

const PROBES_AT_ONCE = 6;
const IMAGES_AT_ONCE = 3;
/** So that one project's slow registry cannot hold up all others. */
const IMAGES_PER_PROJECT = 2;
const POLICY_GAP_MS = 30 * SECOND;
/** How long a loss is followed once nothing names the image, since a pod that was deleted may be made again. */
const UNUSED_LOSS_MS = 10 * MINUTE;

/** Follows what the registries say of the images in use, and copies what is missing. */
export function startCopyController(
  context: LeaderContext,
  cluster: Cluster,
  { copies, blobs, budget }: { copies: Copies; blobs: Blobs; budget: Budget },
): Recheck {
  const { store, log, signal } = context;
  const { graceMs, checkEveryMs } = copies.settings;
  const transfer = new Transfer(context, blobs, budget);
  const progressOf = new Map<string, Progress>();
  /** The registries that have just let a probe run out of time. Their other images wait, and leave room for the rest. */
  const silent = new LRUCache<string, true>({ max: 1000, ttl: PROBE_TIMEOUT_MS });
  /** The records that wait for a transfer or are in one, and the project of each transfer that runs. */
  const queued = new Set<string>();
  const copying: string[] = [];
  const records = context.informer(copyTable, identityOnly);

  let platforms = "";
  const onNewPlatforms = watch(copies.nodes(), () => {
    const before = platforms;
    platforms = copies.platforms().join();
    return platforms !== before && records.list().map(keyOf);
  });
  const watches = [watch(records), onNewPlatforms];
  const probes = startController(context, { name: "copy-probes", watches, reconcile, concurrency: PROBES_AT_ONCE });
  const transfers = startController(context, {
    name: "copy-transfers",
    watches: [],
    reconcile: copyMissing,
    concurrency: IMAGES_AT_ONCE,
  });

  return (key) => {
    const progress = progressOf.get(formatKey(key));
    if (progress) progress.isSuspect = true;
    probes.add(key);
  };

  async function reconcile(key: ObjectKey): Promise<{ againInMs: number } | undefined> {
    const record = await copyTable.get(store.db, key);
    if (!record) return void progressOf.delete(formatKey(key));
    const progress = progressOf.get(formatKey(key)) ?? { probedAt: 0, policyAskedAt: 0, usedAt: 0 };
    progressOf.set(formatKey(key), progress);
    const image = projectImageOf(record);
    const graceLeftMs = await enforceGrace(record);
    if (record.users.length > 0) progress.usedAt = store.now();
    else if (!record.loss || store.now() - progress.usedAt > UNUSED_LOSS_MS) {
      await updateRecord(store, image, () => ({ loss: undefined }));
      return graceLeftMs ? { againInMs: graceLeftMs } : undefined;
    }

    const missing = await missingOf(record);
    const isKept = missing.length < wantedDigests(record).length;
    if (isKept) await notePolicy(record, progress);
    const needs = JSON.stringify([missing.filter((digest) => digest !== record.upstream), copies.platforms()]);
    const usualGapMs = probeGapMs(record, isKept, store.now(), checkEveryMs);
    const gapMs = progress.isSuspect ? Math.min(usualGapMs, record.loss ? MIN_PROBE_GAP_MS : SECOND) : usualGapMs;
    const isNewNeed = needs !== progress.needs || (missing.length > 0 && !record.loss && !record.failure);
    const waitMs = Math.max(
      progress.probedAt + (isNewNeed ? Math.min(gapMs, SECOND) : gapMs) - store.now(),
      // During a pause a probe sends nothing, and only records it as a loss.
      record.loss ? copies.origins.pauseMs(image) : 0,
      progress.isSuspect ? 0 : silent.getRemainingTTL(registryKey(image)),
    );
    if (waitMs > 0) return { againInMs: Math.min(waitMs, graceLeftMs ?? waitMs) };
    // The end of its transfer queues it again.
    if (queued.has(formatKey(key)) && !progress.isSuspect) return undefined;

    const thorough = Boolean(progress.isSuspect || record.loss);
    progress.isSuspect = false;
    const answer = await probe(context, copies, image, thorough);
    Object.assign(progress, { probedAt: store.now(), needs });
    if ("timedOut" in answer) silent.set(registryKey(image), true);
    // A tag that is gone may leave the digests that ran.
    const isTagGone = "cause" in answer && answer.cause === "missing" && !record.image.includes("@");
    if ("digest" in answer || (isTagGone && missing.length > 0)) {
      queued.add(formatKey(key));
      transfers.add(key);
    }
    return { againInMs: 0 };
  }

  /** Withdraws the copies whose login has been refused for too long, or else says how long they have left. */
  async function enforceGrace(record: CopyRecord): Promise<number | undefined> {
    const end = endOfGrace(record, graceMs);
    if (end === undefined) return undefined;
    if (end > store.now()) return end - store.now();
    const repository = await copies.repositoryOf(projectImageOf(record));
    const digests = digestsIn(record);
    if (repository && digests.length > 0) await store.write((tx) => withdrawCopies(tx, repository, digests));
    return undefined;
  }

  /** Admission must not give a pod a name for which the cluster would then refuse it. */
  async function notePolicy(record: CopyRecord, progress: Progress): Promise<void> {
    if (record.loss && store.now() - progress.policyAskedAt < POLICY_GAP_MS) return;
    progress.policyAskedAt = record.loss ? store.now() : 0;
    const policyRefusal = record.loss && (await copies.policyRefusalOf(cluster.kube, record));
    await updateRecord(store, projectImageOf(record), () => ({ policyRefusal }));
  }

  /** The wanted digests that are not here in full. One that is wanted again comes out of the trash. */
  async function missingOf(record: CopyRecord): Promise<Digest[]> {
    const repository = await copies.repositoryOf(projectImageOf(record));
    const missing: Digest[] = [];
    for (const digest of wantedDigests(record)) {
      if (!repository || !(await storedManifests(store.db, repository, digest, copies.platforms())))
        missing.push(digest);
      else if ((await findImage(store.db, repository, digest))?.state === "pruned")
        await store.write((tx) => restoreImage(tx, repository, digest, COPIER));
    }
    return missing;
  }

  /** The wanted digests that have lost bytes in the blob store. Their registry can still mend them. */
  async function damagedOf(record: CopyRecord): Promise<Digest[]> {
    const repository = await copies.repositoryOf(projectImageOf(record));
    const damaged: Digest[] = [];
    for (const digest of wantedDigests(record)) {
      const manifests = await storedManifests(store.db, repository, digest, copies.platforms());
      for (const blob of [...(manifests?.values() ?? [])].flatMap(neededBlobsOf))
        if ((await blobs.bytes.size(blob.digest)) !== blob.size) damaged.push(digest);
    }
    return damaged;
  }

  async function copyMissing(key: ObjectKey): Promise<{ againInMs: number } | undefined> {
    const { namespace: project = "" } = key;
    if (copying.filter((one) => one === project).length >= IMAGES_PER_PROJECT) return { againInMs: SECOND / 4 };
    copying.push(project);
    try {
      const record = await copyTable.get(store.db, key);
      if (record) await copyAll(record);
    } finally {
      copying.splice(copying.indexOf(project), 1);
      queued.delete(formatKey(key));
      probes.add(key);
    }
    return undefined;
  }

  async function copyAll(record: CopyRecord): Promise<void> {
    const image = projectImageOf(record);
    const isUnfinished = record.failure !== undefined || record.needsLogin === undefined;
    const missing = [...new Set([...(await missingOf(record)), ...(await damagedOf(record))])];
    const errors: unknown[] = [];
    for (const digest of isUnfinished ? wantedDigests(record) : missing)
      await copyOne(image, digest, missing.includes(digest)).catch((error: unknown) => errors.push(error));
    signal.throwIfAborted();

    const [error] = errors;
    const message = error instanceof Failure ? error.message : "it cannot be stored; the server's log has the cause";
    if (error && !record.failure) log.warn(image, `cannot keep a copy: ${messageOf(error)}`);
    const repository = await copies.repositoryOf(image);
    const isKept = record.upstream && (await storedManifests(store.db, repository, record.upstream, []));
    await updateRecord(store, image, ({ digest, failure, ran }) => ({
      digest: isKept ? record.upstream : (digest ?? Object.values(ran)[0]?.digest),
      failure: error ? { message, since: failure?.since ?? store.now() } : undefined,
    }));
  }

  async function copyOne(image: ProjectImage, digest: Digest, isMissing: boolean): Promise<void> {
    const { origins } = copies;
    const platforms = copies.platforms();
    const target = {
      ...copyRepository(image.project, image.image),
      projectUid: await projectUidOf(context, image.project),
    };
    if (!target.projectUid) return;
    await origins.visit(image, signal, async (client, repository) => {
      const source: Source = { client, repository, target };
      if (isMissing) await transfer.copy(source, digest, platforms);
      else await client.findDigest(repository, digest);
      // Pods may use the copy from here on, before its signatures have come.
      await updateRecord(store, image, (record) => ({
        digest: record.upstream === digest ? digest : record.digest,
        needsLogin: record.needsLogin ?? !client.isAnonymous,
      }));
      const needsLogin = !client.isAnonymous && !(await isPublic(image, digest));
      await updateRecord(store, image, () => ({ needsLogin }));
      const manifests = await storedManifests(store.db, await copies.repositoryOf(image), digest, platforms);
      for (const subject of manifests?.keys() ?? []) await transfer.copySignatures(source, subject, platforms);
    });
  }

  function isPublic(image: ProjectImage, digest: Digest): Promise<boolean> {
    return copies.origins
      .visit(image, signal, (client, repository) => client.hasManifest(repository, digest), [])
      .catch((error: unknown) => (causeOf(error) === "refused" ? false : Promise.reject(error)));
  }
}
