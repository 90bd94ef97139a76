import { holderKey } from "#core/images/holder";
import { type Hold, resolveHolds } from "#core/images/holds";
import { formatRepository, type LocalReference } from "#core/images/registry-names";
import type { Repository } from "#core/images/repositories";
import { lastDigestOf } from "#core/images/tags";
import { uniqueBy } from "#core/support/collections";
import { messageOf } from "#core/support/errors";
import { fairPace } from "#core/support/fair-queue";
import { authorize, type User } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import { reasonOf, redactorFor } from "#runtime/auth/hold-visibility";
import type { Context } from "#runtime/controller/context";
import type { RefreshHolds } from "#services/holds/refresh";
import { layersAction } from "#services/registry/access";
import { allowedAmong, parseSelection, repositoriesIn } from "../selection.ts";
import type { HoldReport, HoldReview } from "./schemas.ts";

/** The holds on the repositories that the user may pull from. */
export async function reviewHolds(
  context: Context,
  refreshHolds: RefreshHolds,
  user: User,
  spec: HoldReview["spec"],
): Promise<HoldReport> {
  const { authority, names } = context;
  const wanted = spec.reference === undefined ? {} : parseSelection(spec.reference, spec.namespace, names);
  const { project = spec.namespace, stream } = wanted;
  if (project && stream) await authorize(authority, user, layersAction({ project, stream }, "pull"));
  const unseen = spec.refresh ? await refreshHolds(user).then(() => undefined, messageOf) : undefined;

  const holds: HoldReport["holds"] = [];
  const pace = fairPace(flowOf(user));
  const selected = (await repositoriesIn(context, project)).filter((one) => !stream || one.stream === stream);
  for (const repository of await allowedAmong(context, user, selected, (one) => layersAction(one, "pull"))) {
    const found = oncePerHolder(await holdsOn(context, repository, wanted));
    const redact = await redactorFor(authority, user, found);
    for (const hold of uniqueBy(found.map(redact), (one) => JSON.stringify(one)))
      holds.push(reportHold(repository, hold));
    await pace();
  }
  return { holds, unseen };
}

export function reportHold(repository: Repository, hold: Hold): HoldReport["holds"][number] {
  const { cluster, kind, namespace, name } = hold.holder;
  return {
    digest: hold.digest,
    repository: formatRepository(repository),
    holder: { cluster, kind, namespace, name },
    reason: reasonOf(hold),
    guess: hold.guess,
  };
}

/** One hold for each holder and image. A hold by tag says more than one by digest, unless it is a guess. */
function oncePerHolder(holds: Hold[]): Hold[] {
  const rank = ({ guess, tag }: Hold) => (guess ? 2 : 0) + (tag ? 0 : 1);
  return uniqueBy(
    holds.toSorted((a, b) => rank(a) - rank(b)),
    ({ digest, holder }) => `${digest} ${holderKey(holder)}`,
  );
}

function holdsOn(
  { store }: Context,
  repository: Repository,
  { tag, digest }: Partial<LocalReference>,
): Promise<Hold[]> {
  return store.read(async (db) => {
    const holds = await resolveHolds(db, repository, store.now());
    if (!tag && !digest) return holds;
    const wanted = digest ?? (await lastDigestOf(db, repository, tag ?? ""))?.digest;
    return holds.filter((hold) => hold.digest === wanted);
  });
}
