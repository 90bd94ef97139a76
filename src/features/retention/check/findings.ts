import { formatKey, keyOf } from "#core/kinds/objects";
import { compareText, groupBy, uniqueBy } from "#core/support/collections";
import type { ImageFault } from "#services/pull-check/image-fault";
import type { RequiredImage } from "./needs.ts";
import type { CheckFinding, CheckReport } from "./schemas.ts";

/** A required image, and what is wrong with it if anything is. */
export interface CheckedImage {
  need: RequiredImage;
  fault: ImageFault | undefined;
}

/** What a check found, and what it could not look at. */
export interface CheckResult {
  checked: CheckedImage[];
  copies?: CheckReport["copies"];
  /** Limits that the caller's rights or network set. */
  unseen?: string[];
  /** Reads that went wrong, without which the check cannot pass. */
  failures?: string[];
}

/** Whether a new node would fail to start something that is meant to run. */
export function isProblem({ need, fault }: CheckedImage): boolean {
  return fault !== undefined && !need.isHistory && !fault.isWarning;
}

/** One finding for each image and fault, with all whom it affects. */
export function reportOf({ checked: all, copies, unseen = [], failures = [] }: CheckResult): CheckReport {
  const report: CheckReport = {
    ok: true,
    checked: new Set(all.map(({ need }) => need.image)).size,
    problems: [],
    warnings: [],
    copies,
    unseen: [...failures, ...unseen],
  };
  const faulty = all.filter(({ fault }) => fault);
  const groups = groupBy(faulty, ({ need, fault }) => `${need.image} ${fault?.cause} ${fault?.summary}`);
  for (const [, group] of [...groups].sort(([a], [b]) => compareText(a, b))) {
    const [{ need, fault }] = group as [CheckedImage & { fault: ImageFault }];
    const needs = group.map((one) => one.need);
    const finding: CheckFinding = {
      image: need.image,
      cause: fault.cause,
      summary: fault.summary,
      usedBy: usersOf(needs),
    };
    // A pod may be the last to know what a lost tag was.
    if (fault.lost) finding.lost = { ...fault.lost, digest: fault.lost.digest ?? needs.find(({ runs }) => runs)?.runs };
    (group.some(isProblem) ? report.problems : report.warnings).push(finding);
  }
  return { ...report, ok: report.problems.length + failures.length === 0 };
}

function usersOf(needs: RequiredImage[]): CheckFinding["usedBy"] {
  const users = needs.map(({ user, cluster }) => ({ kind: user.kind ?? "", ...keyOf(user), cluster }));
  const nameOf = (user: (typeof users)[number]) => `${user.cluster ?? ""} ${user.kind} ${formatKey(user)}`;
  return uniqueBy(users, nameOf).sort((a, b) => compareText(nameOf(a), nameOf(b)));
}
