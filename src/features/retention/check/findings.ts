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

const STILL_PULLS: ImageFault["cause"][] = ["tag-deleted", "in-trash"];

/** Whether a new node would fail to start something that is meant to run. */
export function isProblem({ need, fault }: CheckedImage): boolean {
  return fault !== undefined && !need.isHistory && !STILL_PULLS.includes(fault.cause);
}

/** One finding for each image and fault, with all whom it affects. */
export function reportOf(all: CheckedImage[]): CheckReport {
  const report: CheckReport = {
    ok: true,
    checked: new Set(all.map(({ need }) => need.image)).size,
    problems: [],
    warnings: [],
  };
  const groups = groupBy(all, ({ need, fault }) => `${need.image} ${fault?.cause} ${fault?.summary}`);
  for (const [, group] of [...groups].sort(([a], [b]) => compareText(a, b))) {
    const [{ need, fault }] = group as [CheckedImage];
    if (!fault) continue;
    const needs = group.map((one) => one.need);
    const finding: CheckFinding = { image: need.image, ...fault, usedBy: usersOf(needs) };
    // A pod may be the last to know what a lost tag was.
    if (fault.lost) finding.lost = { ...fault.lost, digest: fault.lost.digest ?? needs.find(({ runs }) => runs)?.runs };
    (group.some(isProblem) ? report.problems : report.warnings).push(finding);
  }
  return { ...report, ok: report.problems.length === 0 };
}

function usersOf(needs: RequiredImage[]): CheckFinding["usedBy"] {
  const users = needs.map(({ user }) => ({ kind: user.kind ?? "", ...keyOf(user) }));
  const nameOf = (user: (typeof users)[number]) => `${user.kind} ${formatKey(user)}`;
  return uniqueBy(users, nameOf).sort((a, b) => compareText(nameOf(a), nameOf(b)));
}
