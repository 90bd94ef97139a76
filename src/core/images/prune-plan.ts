import { append, groupBy } from "#core/support/collections";
import type { Digest } from "./digest.ts";
import type { Hold } from "./holds.ts";
import type { Inventory, InventoryImage, TagRevision } from "./inventory.ts";
import { subjectOfTag } from "./signatures.ts";

/** Which images a prune keeps besides those that are held or tagged. */
export interface PrunePolicy {
  keepYoungerThanMs: number;
  /** How many items of each tag's history to keep. The current one is kept even at 0. */
  keepTagRevisions: number;
  /** Why an image is exempt from the prune, or undefined if it is not. */
  exemption?(digest: Digest): string | undefined;
}

export type ExpiryPolicy = Omit<PrunePolicy, "keepTagRevisions">;

export type KeepReason =
  | { because: "held"; hold: Hold }
  | { because: "tagged"; tag: string }
  | { because: "revision"; tag: string; revision: number }
  | { because: "young" | "live" | "changed" }
  | { because: "exempt"; why: string }
  | { because: "child" | "referrer"; of: Digest };

export type Reasons = Map<Digest, KeepReason[]>;

/** The images to remove, and the reasons for keeping each other candidate. */
export interface PruneDecision {
  remove: InventoryImage[];
  keep: Reasons;
}

/** What to do in one repository. A dry run is a plan that nothing carries out. */
export interface PrunePlan extends PruneDecision {
  /** The ids of the history items to drop, although their images stay. */
  forget: number[];
}

const isLive = ({ state }: InventoryImage) => state === "live";
const isTrashed = ({ state }: InventoryImage) => state !== "live";

/** Which live images go to the trash. */
export function planPrune(inventory: Inventory, policy: PrunePolicy, now: number): PrunePlan {
  const isYoung = (since: number) => now - since < policy.keepYoungerThanMs;
  const reasons = heldIn(inventory);
  const held = new Set(reasons.keys());
  const outdated: TagRevision[] = [];
  for (const item of inventory.history) {
    const { tag, digest, revision } = item;
    const isRecent = revision <= policy.keepTagRevisions || isYoung(item.createdAt);
    if (revision === 1) keepTagged(reasons, item, inventory);
    else if (!isRecent || isSignature(item, inventory)) outdated.push(item);
    else if (digest) append(reasons, digest, { because: "revision", tag, revision });
  }
  for (const { digest, linkedAt, state } of inventory.images.values()) {
    if (state !== "live") continue;
    const why = policy.exemption?.(digest);
    if (why) append(reasons, digest, { because: "exempt", why });
    if (isYoung(linkedAt)) append(reasons, digest, { because: "young" });
  }
  const decision = decide(inventory, reasons, isLive);
  const isSpared = (digest: Digest) => held.has(digest) || policy.exemption?.(digest);
  const goesAnyway = (digest: Digest) => inventory.images.get(digest)?.state === "live" && !decision.keep.has(digest);
  const forgotten = outdated.filter(({ digest }) => !digest || !(goesAnyway(digest) || isSpared(digest)));
  return { ...decision, forget: forgotten.map(({ id }) => id) };
}

/** Which images leave the trash for good. Holds count here too, since one may have come after the prune. */
export function planExpiry(inventory: Inventory, policy: ExpiryPolicy, now: number): PrunePlan {
  const reasons = heldIn(inventory);
  for (const { digest, trashedAt } of inventory.images.values()) {
    const why = policy.exemption?.(digest);
    if (trashedAt === null) append(reasons, digest, { because: "live" });
    else if (why) append(reasons, digest, { because: "exempt", why });
    else if (now - trashedAt < policy.keepYoungerThanMs) append(reasons, digest, { because: "young" });
  }
  return { ...decide(inventory, reasons, isTrashed), forget: [] };
}

/** The final check before a prune: which of the `chosen` live images nothing needs. */
export function confirmPrune(inventory: Inventory, chosen: (image: InventoryImage) => boolean): PruneDecision {
  const reasons = heldIn(inventory);
  for (const item of inventory.history) keepTagged(reasons, item, inventory);
  for (const image of inventory.images.values())
    if (isLive(image) && !chosen(image)) append(reasons, image.digest, { because: "changed" });
  return decide(inventory, reasons, isLive);
}

/** The final check before images are removed from the trash. */
export function confirmExpiry(inventory: Inventory, chosen: (image: InventoryImage) => boolean): PruneDecision {
  const reasons = heldIn(inventory);
  for (const image of inventory.images.values())
    if (isLive(image) || !chosen(image)) append(reasons, image.digest, { because: "changed" });
  return decide(inventory, reasons, () => true);
}

function heldIn({ holds }: Inventory): Reasons {
  const reasons: Reasons = new Map();
  for (const hold of holds) append(reasons, hold.digest, { because: "held", hold });
  return reasons;
}

function keepTagged(reasons: Reasons, item: TagRevision, inventory: Inventory): void {
  if (item.digest && !isSignature(item, inventory)) append(reasons, item.digest, { because: "tagged", tag: item.tag });
}

/** The signature of an image in another repository is an ordinary tag here. */
function isSignature({ tag, digest }: TagRevision, { images }: Inventory): boolean {
  const subject = subjectOfTag(tag);
  return subject !== undefined && subject !== digest && images.has(subject);
}

/** A kept index keeps its children, and a kept image the referrers that nobody deleted. The other candidates go. */
function decide({ images, edges }: Inventory, reasons: Reasons, isCandidate: (image: InventoryImage) => boolean) {
  const edgesFrom = groupBy(edges, ({ from }) => from);
  // A Map's iterator also visits the keys that are added on the way.
  for (const digest of reasons.keys()) {
    if (!images.has(digest)) continue;
    for (const { to, as } of edgesFrom.get(digest) ?? [])
      if (as === "child" || images.get(to)?.state !== "deleted") append(reasons, to, { because: as, of: digest });
  }
  const decision: PruneDecision = { remove: [], keep: new Map() };
  for (const image of images.values()) {
    if (!isCandidate(image)) continue;
    const why = reasons.get(image.digest);
    if (why) decision.keep.set(image.digest, why);
    else decision.remove.push(image);
  }
  return decision;
}
