import type { Commit } from "../schema.ts";
import type { WebhookDelivery } from "./payloads.ts";

/** With no commit, the build takes whatever its ref points at when it runs. */
export type CommitChoice = { commit?: Commit } | { skipped: string };

const USUAL_DEFAULTS = ["refs/heads/main", "refs/heads/master"];

const shortName = (ref: string) => ref.replace(/^refs\/(heads|tags)\//, "");

/** What to build for a delivery. `wanted` is the config's ref; with none it follows the default branch. */
export function chooseCommit({ pushes, defaultBranch }: WebhookDelivery, wanted: string | undefined): CommitChoice {
  if (pushes.length === 0) return { skipped: "nothing was pushed" };
  const live = pushes.filter(({ deleted }) => !deleted);
  if (live.length === 0) return { skipped: "the push only deleted something" };

  const followed = wanted || (defaultBranch && `refs/heads/${defaultBranch}`);
  const match = live.find(({ ref }) => !ref || (followed && isSameRef(ref, followed)));
  if (match) return { commit: match.commit };
  const refs = live.map(({ ref = "" }) => ref);
  const pushed = `the push was to ${refs.map(shortName).join(", ")}`;
  if (followed) return { skipped: `${pushed}, and the config builds ${shortName(followed)}` };

  // This is a guess, so the build takes the default branch as it is then, and never another branch's commit.
  if (refs.some((ref) => USUAL_DEFAULTS.some((usual) => isSameRef(ref, usual)))) return {};
  return { skipped: `${pushed}, and nothing says that this is the default branch; if it is, set spec.source.git.ref` };
}

function isSameRef(pushed: string, followed: string): boolean {
  return followed.startsWith("refs/") && pushed.startsWith("refs/")
    ? pushed === followed
    : shortName(pushed) === shortName(followed);
}
