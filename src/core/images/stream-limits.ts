import { checkQuota, countName, type Limit, LimitExceeded, type ProjectLimits } from "#core/store/limits";
import type { Tx } from "#core/store/store";
import type { Db } from "#core/store/tables";
import { formatBytes } from "#core/support/amounts";
import { isCopyRepository } from "./copies.ts";
import type { Digest } from "./digest.ts";
import { formatRepository, type RepositoryName } from "./registry-names.ts";
import type { Repository } from "./repositories.ts";

// The limits on a project's images and tags. With none, no check makes a query.

/** In a ResourceQuota. */
export const TAG_COUNT = countName("imagestreamtags.image.openshift.io");

/** In a LimitRange. */
export const IMAGE_SIZE = "storage";
export const STREAM_IMAGES = "openshift.io/images";
export const STREAM_REFERENCES = "openshift.io/image-tags";

function streamLimitsOf({ limitsOf }: Pick<Tx, "limitsOf">, repository: RepositoryName): ProjectLimits | undefined {
  const limits = limitsOf?.(repository.project);
  return limits && !isCopyRepository(repository) ? limits : undefined;
}

export function imageSizeLimitOf(tx: Pick<Tx, "limitsOf">, repository: RepositoryName): Limit | undefined {
  return streamLimitsOf(tx, repository)?.ranges.get(IMAGE_SIZE);
}

/** Refuses an image whose config and layers are larger than a LimitRange allows. */
export function admitImageSize(tx: Tx, repository: RepositoryName, size: number): void {
  const limit = imageSizeLimitOf(tx, repository);
  if (limit) checkRange(limit, "openshift.io/Image", repository, size, formatBytes);
}

/** Whether a limit may refuse a move of a stream's tags. */
export function limitsTags(tx: Tx, repository: RepositoryName): boolean {
  const limits = streamLimitsOf(tx, repository);
  return Boolean(limits?.quotas.has(TAG_COUNT) || limits?.ranges.has(STREAM_IMAGES));
}

export async function countTags(db: Db, projectUid: string): Promise<number> {
  const streams = await db
    .selectFrom("repositories")
    .innerJoin("tags", "tags.repository_id", "repositories.id")
    .select(["stream", (e) => e.fn.countAll<number>().as("count")])
    .where("project_uid", "=", projectUid)
    .groupBy("stream")
    .execute();
  return streams.reduce((sum, one) => sum + (isCopyRepository(one) ? 0 : one.count), 0);
}

/** Refuses new items of a stream's history, if they are too many new tags or too many new images. */
export async function admitHistory(
  tx: Tx,
  repository: Repository,
  items: { digest: Digest | null; isNewTag: boolean }[],
): Promise<void> {
  const limits = streamLimitsOf(tx, repository);
  const [tagQuota, imageLimit] = [limits?.quotas.get(TAG_COUNT), limits?.ranges.get(STREAM_IMAGES)];
  const requested = items.filter(({ isNewTag }) => isNewTag).length;
  if (tagQuota && requested > 0) {
    const used = await countTags(tx.db, repository.projectUid);
    checkQuota(tagQuota, { subject: `a new tag in ${formatRepository(repository)}`, used, requested });
  }
  if (!imageLimit) return;
  const history = tx.db.selectFrom("tag_history").select("digest").distinct();
  const present = await history.where("repository_id", "=", repository.id).execute();
  const digestsIn = (some: { digest: Digest | null }[]) => some.flatMap(({ digest }) => digest ?? []);
  checkStreamGrowth(imageLimit, repository, digestsIn(present), digestsIn([...present, ...items]));
}

/** The limit on the images and tags that a stream's spec refers to. */
export function referenceLimitOf(tx: Tx, repository: RepositoryName): Limit | undefined {
  return streamLimitsOf(tx, repository)?.ranges.get(STREAM_REFERENCES);
}

/** As in OpenShift, a stream that is over a limit may still change, as long as it gets nothing new. */
export function checkStreamGrowth(limit: Limit, repository: RepositoryName, before: string[], after: string[]): void {
  const known = new Set(before);
  if (after.some((one) => !known.has(one)))
    checkRange(limit, "openshift.io/ImageStream", repository, new Set(after).size);
}

function checkRange(
  { source, resource, amount }: Limit,
  type: string,
  repository: RepositoryName,
  usage: number,
  format: (amount: number) => string = String,
): void {
  if (usage <= amount) return;
  const excess = `requested usage of ${resource} exceeds the maximum limit per ${type} (${format(usage)} > ${format(amount)})`;
  throw new LimitExceeded(`adding to ${formatRepository(repository)}`, `exceeded limit range: ${source}, ${excess}`);
}
