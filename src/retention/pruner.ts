import type { User } from "../api/authority.ts";
import type { Context } from "../api/context.ts";
import { notFound } from "../api/errors.ts";
import { redactorFor } from "../api/hold-visibility.ts";
import type { Blobs } from "../images/blobs.ts";
import type { LinkState } from "../images/images.ts";
import { expiry, pruning, runStage, type Stage } from "../images/prune.ts";
import { Footprints } from "../images/reclaimable.ts";
import { listRepositories, type Repository } from "../images/repositories.ts";
import { StatusError } from "../kube/status.ts";
import { Namespaces } from "../kube/types.ts";
import { parseDuration } from "../support/duration.ts";
import { messageOf } from "../support/errors.ts";
import { holdsIn, reportOf, type Wording } from "./report.ts";
import type { ImagePrune, PruneReport, TrashPrune } from "./schemas.ts";
import type { RefreshHolds } from "./sight.ts";

export interface RetentionDefaults {
  keepYoungerThan: string;
  keepTagRevisions: number;
  trash: string;
}

interface Run extends Omit<Wording, "redact"> {
  stage: Stage;
  /** The states in which an image that is not removed goes on needing its blobs. */
  staying: LinkState[];
}

/** The repositories of one project, or all of them, those of deleted projects included. */
export async function repositoriesIn(
  { store, findNamespace }: Context,
  project: string | undefined,
): Promise<Repository[]> {
  if (project === undefined) return listRepositories(store.db);
  const uid = (await findNamespace(project))?.metadata?.uid;
  if (!uid) throw notFound(Namespaces, project);
  return listRepositories(store.db, uid);
}

export class Pruner {
  readonly #context: Context;
  readonly #blobs: Blobs;
  readonly #refreshHolds: RefreshHolds;
  readonly #defaults: RetentionDefaults;

  constructor(context: Context, blobs: Blobs, refreshHolds: RefreshHolds, defaults: RetentionDefaults) {
    this.#context = context;
    this.#blobs = blobs;
    this.#refreshHolds = refreshHolds;
    this.#defaults = defaults;
  }

  pruneImages(user: User, spec: ImagePrune["spec"]): Promise<PruneReport> {
    const { keepYoungerThan = this.#defaults.keepYoungerThan, keepTagRevisions = this.#defaults.keepTagRevisions } =
      spec;
    return this.#run(user, spec, {
      stage: pruning({ keepYoungerThanMs: parseDuration(keepYoungerThan), keepTagRevisions }),
      staying: ["live"],
      young: `younger than ${keepYoungerThan}`,
      removed: `nothing holds or tags it, and it is older than ${keepYoungerThan}`,
    });
  }

  async pruneTrash(user: User, spec: TrashPrune["spec"]): Promise<PruneReport> {
    const { keepYoungerThan = this.#defaults.trash } = spec;
    const report = await this.#run(user, spec, {
      stage: expiry(parseDuration(keepYoungerThan)),
      staying: ["live", "pruned", "deleted"],
      young: `in the trash for less than ${keepYoungerThan}`,
      removed: `nothing holds it, and it was in the trash for ${keepYoungerThan}`,
    });
    return spec.confirm ? { ...report, freedBytes: await this.#blobs.collect() } : report;
  }

  async #run(user: User, { namespace, confirm }: TrashPrune["spec"], run: Run): Promise<PruneReport> {
    const { store, authority, log } = this.#context;
    const repositories = await repositoriesIn(this.#context, namespace);
    const footprints = await store.read((db) => Footprints.read(db, store.now()));
    await this.#refreshHolds().catch((error: unknown) => {
      throw new StatusError("ServiceUnavailable", `nothing was removed: ${messageOf(error)}`);
    });
    const outcomes = await runStage(store, run.stage, repositories, !confirm);

    const removed = new Map(outcomes.map(({ repository, remove }) => [repository.id, new Set(remove)]));
    const redact = await redactorFor(authority, user, holdsIn(outcomes));
    const report = reportOf(outcomes, footprints.freedBy(removed, run.staying), { ...run, redact });
    if (confirm) log.info({ user: user.name, namespace, pruned: report.pruned.length, why: run.removed }, "pruned");
    return { dryRun: !confirm, ...report };
  }
}
