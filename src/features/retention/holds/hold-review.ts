import { copyRepository, isCopyRepository } from "#core/images/copies";
import { holderKey } from "#core/images/holder";
import { type Hold, resolveHolds } from "#core/images/holds";
import { findImage } from "#core/images/images";
import { tryParseReference } from "#core/images/reference";
import {
  formatRepository,
  type LocalReference,
  type RegistryNames,
  type RepositoryName,
} from "#core/images/registry-names";
import type { Repository } from "#core/images/repositories";
import { lastDigestOf } from "#core/images/tags";
import { ImageCopies } from "#core/kinds/served";
import { uniqueBy } from "#core/support/collections";
import { messageOf } from "#core/support/errors";
import { fairPace } from "#core/support/fair-queue";
import { type Action, authorize, type User } from "#runtime/auth/authority";
import { flowOf } from "#runtime/auth/flows";
import { reasonOf, redactorFor } from "#runtime/auth/hold-visibility";
import type { Context } from "#runtime/controller/context";
import { fullNameOf } from "#runtime/registry-client/client";
import type { RefreshHolds } from "#services/holds/refresh";
import { layersAction } from "#services/registry/access";
import { allowedAmong, parseSelection, repositoriesIn } from "../selection.ts";
import type { HoldReport, HoldReview } from "./schemas.ts";

/** The holds on the repositories that the user may pull from, and on the kept copies that they may list. */
export async function reviewHolds(
  context: Context,
  refreshHolds: RefreshHolds,
  user: User,
  spec: HoldReview["spec"],
): Promise<HoldReport> {
  const { authority, names } = context;
  const wanted = spec.reference === undefined ? {} : selectionOf(spec.reference, spec.namespace, names);
  const { project = spec.namespace, stream } = wanted;
  if (project && stream) await authorize(authority, user, actionToSee({ project, stream }));
  const unseen = spec.refresh ? await refreshHolds(user).then(() => undefined, messageOf) : undefined;

  const holds: HoldReport["holds"] = [];
  const pace = fairPace(flowOf(user));
  const selected = (await repositoriesIn(context, project)).filter((one) => !stream || one.stream === stream);
  for (const repository of await allowedAmong(context, user, selected, actionToSee)) {
    const found = oncePerHolder(await holdsOn(context, repository, wanted));
    const redact = await redactorFor(authority, user, found);
    for (const hold of uniqueBy(found.map(redact), (one) => JSON.stringify(one)))
      holds.push(reportHold(repository, hold));
    await pace();
  }
  return { holds, unseen };
}

/** An image of another registry stands for a project's copies of its repository. */
function selectionOf(text: string, namespace: string | undefined, names: RegistryNames): Partial<LocalReference> {
  const reference = tryParseReference(text);
  if (!namespace || !reference?.registry || names.all.includes(reference.registry))
    return parseSelection(text, namespace, names);
  return { ...copyRepository(namespace, fullNameOf(reference)), digest: reference.digest };
}

function actionToSee(repository: RepositoryName): Action {
  if (!isCopyRepository(repository)) return layersAction(repository, "pull");
  return { verb: "list", group: ImageCopies.group, resource: ImageCopies.plural, namespace: repository.project };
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
    const holds = [];
    for (const hold of await resolveHolds(db, repository, store.now())) {
      // An outside reference holds its copy before that is made, and though it may never be.
      if (!isCopyRepository(repository) || (await findImage(db, repository, hold.digest))) holds.push(hold);
    }
    if (!tag && !digest) return holds;
    const wanted = digest ?? (await lastDigestOf(db, repository, tag ?? ""))?.digest;
    return holds.filter((hold) => hold.digest === wanted);
  });
}
