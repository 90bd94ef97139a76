import type { Hold, Holder } from "../images/holds.ts";
import { formatKey } from "../kube/objects.ts";
import { uniqueBy } from "../support/collections.ts";
import type { Authority, User } from "./authority.ts";

/** Gives a hold as one user may see it. */
export type Redact = (hold: Hold) => Hold;

const HIDDEN: Holder = { resource: "", kind: "Hidden", name: "" };

/** A user learns that an image is held, but by whom only if they could list that holder anyway. */
export async function redactorFor(authority: Authority, user: User, holds: Iterable<Hold>): Promise<Redact> {
  const scopeOf = ({ holder }: Hold) => `${holder.resource} ${holder.namespace}`;
  const visible = new Set<string>();
  for (const hold of uniqueBy(holds, scopeOf)) {
    const [resource = "", ...group] = hold.holder.resource.split(".");
    const action = { verb: "list", resource, group: group.join("."), namespace: hold.holder.namespace };
    if (await authority.allows(user, action)) visible.add(scopeOf(hold));
  }
  return (hold) =>
    visible.has(scopeOf(hold)) ? hold : { digest: hold.digest, holder: HIDDEN, reason: "it is in use" };
}

/** Why a hold is there, with what has become of the tag that it names. */
export function reasonOf({ reason, tag, tagDeleted }: Hold): string {
  return tag ? `${reason} (${tagDeleted ? "the deleted tag" : "tag"} ${tag})` : reason;
}

export function describeHold(hold: Hold): string {
  if (hold.holder === HIDDEN) return "held by something that you may not see";
  return `held by ${hold.holder.kind} ${formatKey(hold.holder)}: ${reasonOf(hold)}`;
}
