// Buildah's vulnerabilities through which a Dockerfile reaches the build pod's files, such as its credentials.

import { Failure } from "#core/support/errors";
import { type VersionRange, versionFits } from "#core/support/version-range";
import { possibleInstructions } from "./dockerfile.ts";

/**
 * The releases that have the fixes for bind and cache mounts: CVE-2024-1753, CVE-2024-9407, CVE-2024-9675 and
 * CVE-2024-11218. Debian 12's 1.28.2 has none of them. A distribution's own backport does not show in the version.
 */
const SAFE_MOUNTS: VersionRange[] = [
  { atLeast: "1.33.12", below: "1.34" },
  { atLeast: "1.35.5", below: "1.36" },
  { atLeast: "1.37.6", below: "1.38" },
  { atLeast: "1.38.1" },
];
/** CVE-2026-44517, from the first release in which ADD takes a Git repository. */
const UNSAFE_GIT: VersionRange = { atLeast: "1.38", below: "1.43.2" };

// Quotes, escapes and other than ASCII could hide a further flag, and a variable could hide a mount's type.
const OTHER_FLAG = /^--(?!mount=)[\w-]*(=[\w$=,.:/@{}+-]*)?$/;
const PLAIN_MOUNT = /^--mount=([\w=,.:/@+-]+)$/;
const HARMLESS_TYPE = /^type=(tmpfs|secret|ssh)$/;
const GIT_SOURCE = /^https?:\/\/.*\.git(#.+)?$/;

export function hasUnsafeGit(version: string): boolean {
  return versionFits(version, UNSAFE_GIT);
}

/** Throws if the Dockerfile uses a feature that is unsafe in this Buildah. `where` is the message's subject. */
export function refuseUnsafeFeatures(dockerfile: string, version: string, where: string): void {
  const hasSafeMounts = SAFE_MOUNTS.some((range) => versionFits(version, range));
  const refusal = (what: string, flaw: string, fixedIn: string) =>
    new Failure(
      `${where} has ${what}, which is refused with Buildah ${version}: ${flaw} would let it read the build's ` +
        `credentials. It needs a builder image with Buildah ${fixedIn} or later`,
    );
  for (const { keyword, flags, words } of possibleInstructions(dockerfile)) {
    const mount = keyword === "RUN" && !hasSafeMounts && flags.find((flag) => !isHarmless(flag));
    if (mount) throw refusal(`RUN ${mount}`, "flaws in bind and cache mounts, such as CVE-2024-1753,", "1.38.1");
    const repository = keyword === "ADD" && words.some((word) => GIT_SOURCE.test(word.replace(/["']/g, "")));
    if (repository && hasUnsafeGit(version)) throw refusal("an ADD of a Git repository", "CVE-2026-44517", "1.43.2");
  }
}

/** A mount with no type is a bind mount. */
function isHarmless(flag: string): boolean {
  const options = flag.match(PLAIN_MOUNT)?.[1]?.split(",") ?? [];
  const types = options.filter((option) => option.startsWith("type="));
  return OTHER_FLAG.test(flag) || (types.length > 0 && types.every((type) => HARMLESS_TYPE.test(type)));
}
