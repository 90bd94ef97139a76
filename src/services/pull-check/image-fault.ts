import type { Digest } from "#core/images/digest";

/** The causes that asking a registry can show. */
const PULL_FAULTS = [
  "tag-not-found",
  "digest-not-found",
  "blob-not-found",
  "corrupt-content",
  "repository-not-found-or-denied",
  "auth-failed",
  "pull-secret-missing",
  "platform-mismatch",
  "unsupported-manifest",
  "invalid-reference",
  "never-pull",
  "rate-limited",
  "registry-unreachable",
  "registry-error",
] as const;

/** Every result of an image check. With those that it adds, a pull may still succeed. */
export const IMAGE_FAULTS = [
  ...PULL_FAULTS,
  "not-checked",
  "node-credentials",
  "trigger-tag-not-found",
  "tag-deleted",
  "in-trash",
  "only-copy",
  "not-kept",
  "copy-refused",
] as const;

/** What is wrong with one image, whoever uses it. */
export interface ImageFault {
  cause: (typeof IMAGE_FAULTS)[number];
  summary: string;
  /** It needs attention, but does not fail the check. */
  isWarning?: boolean;
  /** What would have to be pushed to Berth's own registry to fix the fault. */
  lost?: { repository: string; tag?: string; digest?: Digest; blobs?: Digest[] };
}

/** A fault that makes a pull fail. */
export interface PullFault extends ImageFault {
  cause: (typeof PULL_FAULTS)[number];
}

/** The warning for an image that the one who asks has no means to judge. */
export function notChecked(summary: string): ImageFault {
  return { cause: "not-checked", summary, isWarning: true };
}

export function isPullFault(fault: ImageFault): fault is PullFault {
  return PULL_FAULTS.some((cause) => cause === fault.cause);
}
