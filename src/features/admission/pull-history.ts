import type { Pod } from "kubernetes-types/core/v1.js";
import { tryParseReference } from "#core/images/reference";
import { containerFieldsOf } from "#core/kinds/pod-spec";
import { containerStatusOf } from "#core/kinds/pod-status";
import { ObjectTable } from "#core/store/objects";
import { outsideRepositoryOf } from "./cached-images.ts";
import { type ImageSlot, imagesOf } from "./pod-images.ts";

/** Who has used a repository of another registry, by the UIDs of their namespaces. */
export interface PullHistory {
  /** The name is the repository's. */
  metadata: { name: string };
  /** Namespaces with a pod that named it and had a login for it. Recorded before the pull, which fills the cache. */
  withLogin: string[];
  /** Namespaces that have shown that they may run it. */
  ran: string[];
}

export const pullHistories = new ObjectTable<PullHistory>("pullhistories.berth.dev");

/** Stands in `withLogin` for the namespaces that were deleted, since nodes keep what they pulled. */
const DELETED = "deleted";

/** On a pod: the containers and volumes that pull always only because their project had not run the repository. */
export const FORCED_PULLS = "berth.dev/forced-pulls";

export function forcedPullsOf({ metadata }: Pod): string[] {
  return metadata?.annotations?.[FORCED_PULLS]?.split(",") ?? [];
}

/** How one container or image volume of a pod uses a repository of another registry. */
export interface RepositoryUse {
  repository: string;
  image: string;
  pullsAlways: boolean;
  isForced: boolean;
  /** "other" if a container has started, but perhaps from an image that the pod named earlier. */
  state: "waiting" | "pull-failed" | "started" | "other";
}

const PULL_FAILURES = ["ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull"];

/** Whether a namespace's pods must ask the registry, because the nodes' copies may be another's private ones. */
export function isGuarded({ withLogin, ran }: PullHistory, uid: string): boolean {
  return !ran.includes(uid) && withLogin.some((other) => other !== uid);
}

/**
 * A pod that started has shown its right if it asked the registry, or if nobody else has a login. Any other was
 * admitted before the repository was guarded, and counts only with a login: it may have started from the cache.
 */
export function withUse(history: PullHistory, uid: string, use: RepositoryUse, hasLogin: boolean): PullHistory {
  const hasRun = use.state === "started" && (use.pullsAlways || hasLogin || !isGuarded(history, uid));
  const add = (uids: string[], isAdded: boolean) => (isAdded && !uids.includes(uid) ? [...uids, uid] : uids);
  return { ...history, withLogin: add(history.withLogin, hasLogin), ran: add(history.ran, hasRun) };
}

/**
 * Whether a pod that was admitted before the repository was guarded only waits for another's pull to fill the cache.
 * Anyone can write a login, so it counts only if the registry accepts it.
 */
export async function waitsForCache(
  history: PullHistory,
  uid: string,
  use: RepositoryUse,
  isLetIn: () => Promise<boolean>,
): Promise<boolean> {
  if (use.pullsAlways || !isGuarded(history, uid)) return false;
  return use.state === "pull-failed" || (use.state === "waiting" && !(await isLetIn()));
}

/** Whether a pod fails only on a pull that its project no longer has to make, as when the registry is down. */
export function pullsNeedlessly(history: PullHistory, uid: string, use: RepositoryUse): boolean {
  return use.isForced && use.state === "pull-failed" && !isGuarded(history, uid);
}

export function withoutDeleted(history: PullHistory, live: Set<string | undefined>): PullHistory {
  const withLogin = [...new Set(history.withLogin.map((uid) => (live.has(uid) ? uid : DELETED)))];
  return { ...history, withLogin, ran: history.ran.filter((uid) => live.has(uid)) };
}

export function usesOf(pod: Pod, ownNames: readonly string[]): RepositoryUse[] {
  const { observedGeneration } = (pod.status ?? {}) as { observedGeneration?: number };
  const isUnchanged = observedGeneration === 1 && pod.metadata?.generation === 1;

  function stateOf({ name, volume }: ImageSlot, repository: string): RepositoryUse["state"] {
    if (volume) {
      const mounters = containerFieldsOf(pod.spec ?? {}).filter(({ container }) =>
        container.volumeMounts?.some((mount) => mount.name === volume),
      );
      return mounters.some(({ container }) => containerStatusOf(pod, container.name)?.imageID) ? "started" : "waiting";
    }
    const { imageID, state } = containerStatusOf(pod, name) ?? {};
    if (PULL_FAILURES.includes(state?.waiting?.reason ?? "")) return "pull-failed";
    if (!imageID) return "waiting";
    // After a change of image the status is the old one's for a while. A node names an image as it first pulled it.
    return isUnchanged || outsideRepositoryOf(tryParseReference(imageID), ownNames) === repository
      ? "started"
      : "other";
  }

  return imagesOf(pod.spec).flatMap((slot) => {
    const repository = outsideRepositoryOf(slot.reference, ownNames);
    if (!repository) return [];
    const isForced = forcedPullsOf(pod).includes(slot.name);
    return { repository, image: slot.image, pullsAlways: slot.pullsAlways, isForced, state: stateOf(slot, repository) };
  });
}
