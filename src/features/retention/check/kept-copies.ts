import { formatReference, type ImageReference } from "#core/images/reference";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { compareText, uniqueBy } from "#core/support/collections";
import { type ImageFault, isPullFault } from "#services/pull-check/image-fault";
import type { RequiredImage } from "./needs.ts";
import type { CheckReport } from "./schemas.ts";

/** Whether one object would get a copy of an outside image. */
export interface CopyVerdict {
  isKept: boolean;
  /** The registry fails the whole project, and not only this object. */
  isOnlyCopy?: boolean;
  /** A copy is wanted, and the attempt has failed. */
  hasFailed?: boolean;
  message?: string;
  policyRefusal?: string;
}

/** Gives the verdicts of one check. `isRefused` says that the registry has just answered, and not with the image. */
export type ReviewCopy = (user: KubeObject, image: string, isRefused: boolean) => Promise<CopyVerdict>;

/** A copy has these faults too. */
const OF_THE_IMAGE: ImageFault["cause"][] = ["platform-mismatch", "unsupported-manifest"];

const OF_THE_LOGIN: ImageFault["cause"][] = ["auth-failed", "pull-secret-missing", "node-credentials"];

/** Adds to one check what the kept copies change. */
export class KeptCopies {
  readonly #review: ReviewCopy;
  readonly #seen: NonNullable<CheckReport["copies"]> = [];

  constructor(review: ReviewCopy) {
    this.#review = review;
  }

  /** For each project and outside image, whether all who need it have a copy. */
  get report(): NonNullable<CheckReport["copies"]> {
    const nameOf = ({ namespace, image }: { namespace?: string; image: string }) => `${image} ${namespace}`;
    const worstFirst = this.#seen.toSorted(
      (a, b) => compareText(nameOf(a), nameOf(b)) || Number(a.kept) - Number(b.kept),
    );
    return uniqueBy(worstFirst, nameOf);
  }

  /** The fault that remains, given what the image's registry has answered. */
  async judge(
    need: RequiredImage,
    image: ImageReference,
    fault: ImageFault | undefined,
  ): Promise<ImageFault | undefined> {
    const fails =
      fault !== undefined &&
      !OF_THE_IMAGE.includes(fault.cause) &&
      (isPullFault(fault) || OF_THE_LOGIN.includes(fault.cause));
    const isRefused = fails && fault.cause !== "registry-unreachable";
    const { isKept, isOnlyCopy, hasFailed, message, policyRefusal } = await this.#review(
      need.user,
      formatReference(image),
      isRefused,
    );
    this.#seen.push({ image: need.image, namespace: keyOf(need.user).namespace, kept: isKept, message });

    // A pod with a wrong secret of its own gets no copy.
    const isLost = fails && (isOnlyCopy || !OF_THE_LOGIN.includes(fault.cause));
    const warning = (cause: ImageFault["cause"], summary: string) => ({ cause, summary, isWarning: true });
    const refused = `the cluster would refuse a pod that names its kept copy: ${policyRefusal}`;
    if (isLost && isKept && policyRefusal) return { ...fault, summary: `${fault.summary}; ${refused}` };
    if (isLost && isKept) return warning("only-copy", `its kept copy is all that is left: ${message ?? fault.summary}`);
    if (fault) return fault;
    if (isKept && policyRefusal) return warning("copy-refused", refused);
    return hasFailed ? warning("not-kept", `no copy is kept: ${message}`) : undefined;
  }
}
