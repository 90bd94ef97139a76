import { formatHolder, type Holder, holderKey, managedFirst } from "#core/images/holder";
import type { Hold } from "#core/images/holds";
import { uniqueBy } from "#core/support/collections";
import type { Authority, User } from "./authority.ts";

/** Gives a hold as one user may see it. */
export type Redact = (hold: Hold) => Hold;

const HIDDEN: Holder = { resource: "", kind: "Hidden", name: "" };

/** A user learns that an image is held, but by whom only if they could list that holder anyway. */
export async function redactorFor(authority: Authority, user: User, holds: Iterable<Hold>): Promise<Redact> {
  // A namespace in another cluster is not the project of the same name, so it needs the cluster-wide right.
  const namespaceOf = ({ holder }: Hold) => (holder.cluster ? undefined : holder.namespace);
  const scopeOf = (hold: Hold) => `${hold.holder.resource} ${namespaceOf(hold)}`;
  const visible = new Set<string>();
  for (const hold of uniqueBy(holds, scopeOf)) {
    const [resource = "", ...group] = hold.holder.resource.split(".");
    const action = { verb: "list", resource, group: group.join("."), namespace: namespaceOf(hold) };
    if (await authority.allows(user, action)) visible.add(scopeOf(hold));
  }
  return (hold) =>
    visible.has(scopeOf(hold))
      ? hold
      : { digest: hold.digest, holder: HIDDEN, reason: `it ${hold.guess ? "may be" : "is"} in use`, guess: hold.guess };
}

/** Why a hold is there, with what has become of the tag that it names. */
export function reasonOf({ reason, tag, tagDeleted }: Hold): string {
  return tag ? `${reason} (${tagDeleted ? "the deleted tag" : "tag"} ${tag})` : reason;
}

export function describeHold(hold: Hold): string {
  if (hold.holder === HIDDEN) return `held by something that you may not see${hold.guess ? ", on a guess" : ""}`;
  return `held by ${formatHolder(hold.holder)}: ${reasonOf(hold)}`;
}

const MAX_NAMED = 10;

/** The holders as a user may see them, such as "Deployment prod/web, Pod prod/web-1 and 3 more". */
export async function nameHolders(authority: Authority, user: User, holds: Hold[]): Promise<string> {
  const redact = await redactorFor(authority, user, holds);
  const holders = uniqueBy(holds, ({ holder }) => holderKey(holder)).map((hold) => redact(hold).holder);
  const visible = holders.filter((holder) => holder !== HIDDEN);
  const names = visible.sort(managedFirst).slice(0, MAX_NAMED).map(formatHolder);
  if (visible.length > MAX_NAMED) names.push(`${visible.length - MAX_NAMED} more`);
  if (holders.length > visible.length) names.push(`${holders.length - visible.length} that you may not see`);
  return new Intl.ListFormat("en-GB").format(names);
}
