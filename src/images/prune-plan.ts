import { append, groupBy } from "../support/collections.ts";
import type { Digest } from "./digest.ts";
import type { Hold } from "./holds.ts";
import type { Inventory, InventoryImage } from "./inventory.ts";

export interface PrunePolicy {
  keepYoungerThanMs: number;
  /** How many items of each tag's history to keep. The current one is kept even at 0. */
  keepTagRevisions: number;
}

export type KeepReason =
  | { because: "held"; hold: Hold }
  | { because: "tagged"; tag: string }
  | { because: "revision"; tag: string; revision: number }
  | { because: "young" | "live" }
  | { because: "child" | "referrer"; of: Digest };

/** What to do in one repository. A dry run is a plan that nothing carries out. */
export interface Plan {
  remove: Digest[];
  keep: Map<Digest, KeepReason[]>;
  /** The ids of the history items to drop. */
  forget: number[];
}

/** Which live images go to the trash. */
export function planPrune({ images, history, holds }: Inventory, policy: PrunePolicy, now: number): Plan {
  const isYoung = (since: number) => now - since < policy.keepYoungerThanMs;
  const reasons = reasonsFromHolds(holds);
  const held = new Set(reasons.keys());
  const forget: number[] = [];
  for (const [tag, items] of groupBy(history, (item) => item.tag)) {
    for (const [index, { id, digest, createdAt }] of items.entries()) {
      const isRecent = index === 0 || index < policy.keepTagRevisions;
      if (digest && index === 0) append(reasons, digest, { because: "tagged", tag });
      else if (digest && isRecent) append(reasons, digest, { because: "revision", tag, revision: index + 1 });
      else if (!isRecent && !isYoung(createdAt) && !(digest && held.has(digest))) forget.push(id);
    }
  }
  const live = images.filter(({ state }) => state === "live");
  for (const { digest, linkedAt } of live) if (isYoung(linkedAt)) append(reasons, digest, { because: "young" });
  return { ...divide(live, withAllTheyReach(reasons, images)), forget };
}

/** Which images leave the trash for good. Holds are checked again, since one may have come after the prune. */
export function planExpiry({ images, holds }: Inventory, keepYoungerThanMs: number, now: number): Plan {
  const reasons = reasonsFromHolds(holds);
  for (const { digest, trashedAt } of images) {
    if (trashedAt === null) append(reasons, digest, { because: "live" });
    else if (now - trashedAt < keepYoungerThanMs) append(reasons, digest, { because: "young" });
  }
  const trashed = images.filter(({ state }) => state !== "live");
  return { ...divide(trashed, withAllTheyReach(reasons, images)), forget: [] };
}

function reasonsFromHolds(holds: Hold[]): Map<Digest, KeepReason[]> {
  const reasons = new Map<Digest, KeepReason[]>();
  for (const hold of holds) append(reasons, hold.digest, { because: "held", hold });
  return reasons;
}

/** A kept index keeps its children, and a kept image the referrers that nobody deleted. */
function withAllTheyReach(reasons: Map<Digest, KeepReason[]>, images: InventoryImage[]): Map<Digest, KeepReason[]> {
  const childrenOf = new Map(images.map(({ digest, children }) => [digest, children]));
  const referrersOf = groupBy(
    images.filter(({ subject, state }) => subject && state !== "deleted"),
    ({ subject }) => subject,
  );
  // A Map's iterator also visits the keys that are added on the way.
  for (const digest of reasons.keys()) {
    for (const child of childrenOf.get(digest) ?? []) append(reasons, child, { because: "child", of: digest });
    for (const referrer of referrersOf.get(digest) ?? [])
      append(reasons, referrer.digest, { because: "referrer", of: digest });
  }
  return reasons;
}

function divide(candidates: InventoryImage[], reasons: Map<Digest, KeepReason[]>): Omit<Plan, "forget"> {
  const plan: Omit<Plan, "forget"> = { remove: [], keep: new Map() };
  for (const { digest } of candidates) {
    const why = reasons.get(digest);
    if (why) plan.keep.set(digest, why);
    else plan.remove.push(digest);
  }
  return plan;
}
