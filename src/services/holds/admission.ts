import { holdForAdmission } from "#core/images/cluster-holds";
import { formatPulled, type LocalReference } from "#core/images/registry-names";
import { WORKLOAD_TYPES, type Workload } from "#core/kinds/workloads";
import type { Tx } from "#core/store/store";
import type { User } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { layersAction } from "#services/registry/access";
import { Lookups } from "#services/registry/lookups";
import { versionOf } from "./hold-keeper.ts";
import { holderOf } from "./holder-of.ts";
import { plainHolds } from "./object-holds.ts";

export interface WorkloadWrite {
  object: Workload;
  /** Absent for a creation. */
  oldObject?: Workload;
  user: User;
  dryRun: boolean;
  warn(text: string): void;
}

const MAX_WARNINGS = 10;

/** Holds what a workload starts to name before the cluster stores it, so that no prune can come in between. */
export async function admitWorkload(context: Context, write: WorkloadWrite): Promise<void> {
  const { object, oldObject, user, dryRun, warn } = write;
  const type = WORKLOAD_TYPES.find(({ kind }) => kind === object.kind);
  if (!type) return;
  const holdsOf = (workload: Workload) => plainHolds(type, workload, context.names);
  const heldAlready = new Set(oldObject && holdsOf(oldObject).map(({ reference }) => formatPulled(reference)));
  const wanted = holdsOf(object).filter(({ reference }) => !heldAlready.has(formatPulled(reference)));
  if (wanted.length === 0) return;

  const replaced = oldObject ? versionOf(oldObject) : { ...versionOf(object), version: 0 };
  const hold = (tx: Tx) => holdForAdmission(tx, holderOf(type, object), replaced, wanted);
  // By the time a crashed machine is back, the write is over, and the list before the next removal shows its result.
  if (!dryRun) await context.store.write(hold, { durable: false, essential: true, urgent: true });
  // Nobody reads the warnings that a controller gets.
  if (object.metadata?.ownerReferences?.length) return;
  for (const { reference } of wanted.slice(0, MAX_WARNINGS)) {
    const concern = await concernAbout(context, reference);
    if (concern && (await context.authority.allows(user, layersAction(reference, "pull")))) warn(concern);
  }
}

/** A tag that does not exist yet is no concern: people apply first and push afterwards. */
async function concernAbout({ store, findNamespace }: Context, reference: LocalReference): Promise<string | undefined> {
  const { project, stream, tag = "", digest } = reference;
  const projectUid = (await findNamespace(project))?.metadata?.uid ?? "";
  const name = formatPulled(reference);
  const image = await Lookups.of(store).image({ projectUid, project, stream }, digest ?? tag);
  if (!image) return digest && `the image ${name} is not in the registry`;
  if (image.state === "pruned") return `the image ${name} was pruned; its first pull brings it back`;
  return image.byDeletedTag
    ? `the tag ${name} was deleted; it gives its last image while something names it`
    : undefined;
}
