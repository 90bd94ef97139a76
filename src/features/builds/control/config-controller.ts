import { streamKey } from "#core/images/streams";
import { formatKey, keyOf, type ObjectKey } from "#core/kinds/objects";
import { ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { identityOnly } from "#core/kube/informer";
import { SECOND } from "#core/support/duration";
import { systemCall } from "#runtime/api/resource";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { streamFollowers } from "#runtime/controller/stream-followers";
import { plainHolds } from "#services/holds/object-holds";
import { isOver } from "../phases.ts";
import { type BuildConfig, BuildConfigs } from "../schema.ts";
import type { BuildServices } from "../services.ts";
import { buildsOf, buildTable, configKeyOf, configTable, trimBuild } from "../tables.ts";
import { fireTriggers } from "../triggers/fire.ts";
import { beyondHistory } from "./history.ts";

/** A right can come from any role or binding, so a refused trigger simply asks again. */
const ASK_AGAIN_MS = { Forbidden: 3 * SECOND, otherwise: 60 * SECOND };

/** Fires a config's triggers, trims its history, and wakes the builds that wait for each other. */
export function startConfigController(
  services: BuildServices & { context: LeaderContext },
  cluster: Cluster,
  wake: (build: ObjectKey) => void,
): void {
  const { context, builds } = services;
  const { store, names } = context;
  const followers = streamFollowers(context);
  /** The last warning for each config, so that its Event is not repeated. */
  const lastWarnings = new Map<string, string>();
  const watches = [
    watch(context.informer(configTable, identityOnly), (config, gone) => {
      if (gone) lastWarnings.delete(formatKey(keyOf(config)));
      return keyOf(config);
    }),
    watch(context.informer(buildTable, trimBuild), (build, gone) => (gone || isOver(build)) && configKeyOf(build)),
    followers.watch,
  ];
  startController(context, { name: "buildconfigs", watches, reconcile });

  async function reconcile(key: ObjectKey): Promise<{ againInMs?: number } | undefined> {
    const own = await buildsOf(store.db, key);
    for (const build of own) if (!isOver(build)) wake(keyOf(build));
    const config = await configTable.get(store.db, key);
    const streams = config ? plainHolds(BuildConfigs, config, names).map(({ reference }) => streamKey(reference)) : [];
    followers.follow(key, streams);
    if (!config || config.metadata?.deletionTimestamp) return undefined;
    for (const build of beyondHistory(config.spec, own)) {
      const preconditions = { uid: build.metadata?.uid };
      await builds.delete(systemCall(keyOf(build)), { preconditions }).catch(ignore("NotFound", "Conflict"));
    }

    const { refusal, againInMs } = await fireTriggers(services, config);
    await reportWarning(config, refusal?.message);
    if (againInMs) return { againInMs };
    return refusal && { againInMs: ASK_AGAIN_MS[refusal.reason === "Forbidden" ? "Forbidden" : "otherwise"] };
  }

  async function reportWarning(config: BuildConfig, warning: string | undefined): Promise<void> {
    const id = formatKey(keyOf(config));
    if (warning === lastWarnings.get(id)) return;
    if (warning === undefined) return void lastWarnings.delete(id);
    lastWarnings.set(id, warning);
    await cluster.event(config, "Warning", "BuildConfigTriggerFailed", `A trigger cannot start a build: ${warning}`);
  }
}
