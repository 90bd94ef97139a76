import { Counter } from "prom-client";
import { type Digest, shortDigest } from "#core/images/digest";
import type { KeepReason } from "#core/images/prune-plan";
import { requestPrune, settleDeferred } from "#core/images/prune-requests";
import { formatRepository } from "#core/images/registry-names";
import { type Repository, repositoriesWith } from "#core/images/repositories";
import type { Actor } from "#core/images/tags";
import type { Cluster } from "#core/kube/cluster";
import { ESSENTIAL } from "#core/store/group-commit";
import { MINUTE, SECOND } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { pacer } from "#core/support/pace";
import { pauseUnlessAborted } from "#core/support/wait";
import { SYSTEM_USER } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import { type RefreshHolds, requireFreshHolds } from "#services/holds/refresh";
import type { Pruning } from "#services/registry/pruning";
import { warnAbout } from "./events.ts";
import { sharedWithinPrunes } from "./shared-refresh.ts";

/** The loop rests for this many times as long as it took. */
const REST_PER_WORK = 10;
/** With no write to the store, deferred prunes are still checked this often. */
const MAX_IDLE_SECONDS = 10;

/** Prunes for those who choose their own images, as `oc adm prune images` does, and reports the prunes that a pull had to undo. */
export class OutsidePruners implements Pruning {
  readonly #context: Context;
  readonly #cluster: Cluster | undefined;
  readonly #refresh: () => Promise<void>;
  readonly #recentRefresh: (user: string) => Promise<void>;
  readonly #restores: Counter<"repository">;
  readonly #deferrals: Counter;

  constructor(context: Context, cluster: Cluster | undefined, refreshHolds: RefreshHolds) {
    this.#context = context;
    this.#cluster = cluster;
    this.#refresh = () => requireFreshHolds(refreshHolds, SYSTEM_USER);
    this.#recentRefresh = sharedWithinPrunes(this.#refresh);
    const registers = [context.metrics];
    this.#restores = new Counter({
      name: "berth_images_restored_on_pull_total",
      help: "Pruned images that were pulled, and so had a user that no hold knew of.",
      labelNames: ["repository"],
      registers,
    });
    this.#deferrals = new Counter({
      name: "berth_prunes_deferred_total",
      help: "Images that a pruner asked for while they were needed.",
      registers,
    });
  }

  async request(digest: Digest, actor: Actor, only?: Repository): Promise<boolean> {
    const { store } = this.#context;
    const repositories = (await repositoriesWith(store.db, digest)).filter(({ id }) => !only || only.id === id);
    for (const repository of repositories) {
      await this.#recentRefresh(actor.user);
      const answer = await store.write((tx) => requestPrune(tx, repository, digest, actor), ESSENTIAL);
      if (answer.result === "deferred") await this.#reportDeferral(repository, digest, actor, answer.reasons);
    }
    return repositories.length > 0;
  }

  restoredOnPull(repository: Repository, digest: Digest, user: string): void {
    const name = formatRepository(repository);
    this.#restores.inc({ repository: name });
    const advice = `If it is still used, hold it: berth holds add ${name}@${digest} --reason TEXT`;
    const message = `The pruned image ${shortDigest(digest)} was pulled by ${user}, and is back from the trash. ${advice}`;
    void warnAbout(this.#context, this.#cluster, repository, "RestoredOnPull", message);
  }

  async #reportDeferral(repository: Repository, digest: Digest, { user }: Actor, reasons: KeepReason[]): Promise<void> {
    this.#deferrals.inc();
    const causes = new Set(reasons.map(({ because }) => because));
    // `oc` asks to prune every referrer of a kept image, since no tag names it. That is not worth an Event.
    if (!causes.has("held") && !causes.has("tagged")) return;
    // Whoever reads the Event need not be allowed to see the holders.
    const why = causes.has("held") ? `it is held (see berth holds ${digest})` : "a tag points at it";
    const message = `${user} asked to prune ${digest}, but ${why}. It will be pruned when nothing needs it.`;
    await warnAbout(this.#context, this.#cluster, repository, "PruneDeferred", message);
  }

  /** Carries out deferred prunes as their holds end, which happens with a write to the store or by the clock. */
  async keepSettling({ store, log, signal }: Context): Promise<void> {
    while (!signal.aborted) {
      const [started, seen] = [performance.now(), store.commits];
      let rest = SECOND;
      try {
        const pruned = await settleDeferred(store, this.#refresh, pacer(signal));
        if (pruned > 0) log.info({ pruned }, "deferred prunes were carried out");
      } catch (error) {
        if (!signal.aborted) log.warn(`deferred prunes must wait: ${messageOf(error)}`);
        rest = MINUTE;
      }
      await pauseUnlessAborted(Math.max(rest, (performance.now() - started) * REST_PER_WORK), signal);
      for (let waited = 0; waited < MAX_IDLE_SECONDS && store.commits === seen && !signal.aborted; waited++)
        await pauseUnlessAborted(SECOND, signal);
    }
  }
}
