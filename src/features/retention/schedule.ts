import { Cron } from "croner";
import { Counter, Gauge } from "prom-client";
import { hasTrashBefore } from "#core/images/trash";
import { HOUR, MINUTE, parseDuration } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { periodically } from "#core/support/periodic";
import { pauseUnlessAborted } from "#core/support/wait";
import { SYSTEM_USER } from "#runtime/auth/authority";
import type { Context } from "#runtime/controller/context";
import type { Pruner } from "./pruner.ts";
import type { RetentionSettings } from "./settings.ts";

const CALLER = { user: SYSTEM_USER, via: "schedule" };

/** Prunes on the schedule if there is one. The trash expires in any case. */
export function startSchedule(context: Context, pruner: Pruner, settings: RetentionSettings): void {
  void expireTrash(context, pruner, settings);
  if (!settings.schedule) return;
  const { log, signal } = context;
  const registers = [context.metrics];
  const succeeded = new Gauge({
    name: "berth_scheduled_prune_last_success_seconds",
    help: "When the scheduled prune last ended well, in seconds since 1970.",
    registers,
  });
  const failures = new Counter({
    name: "berth_scheduled_prune_failures_total",
    help: "Scheduled prunes that failed, most often because some holders could not be seen.",
    registers,
  });
  const cron = new Cron(settings.schedule, { timezone: "UTC", protect: true }, async () => {
    try {
      await pruner.pruneImages(CALLER, { confirm: true });
      await pruner.pruneTrash(CALLER, { confirm: true });
      succeeded.setToCurrentTime();
    } catch (error) {
      failures.inc();
      if (!signal.aborted) log.warn(`the scheduled prune failed: ${messageOf(error)}`);
    }
  });
  signal.addEventListener("abort", () => cron.stop());
}

async function expireTrash(context: Context, pruner: Pruner, settings: RetentionSettings): Promise<void> {
  const { store, signal } = context;
  const ages = [settings, ...Object.values(settings.overrides)].flatMap(({ trash }) => trash ?? []);
  const shortest = Math.min(...ages.map(parseDuration));
  // A server that comes back after weeks gives its users time to pull or restore first.
  await pauseUnlessAborted(30 * MINUTE, signal);
  await periodically(context, "emptying the trash", HOUR, async () => {
    if (await hasTrashBefore(store.db, store.now() - shortest)) await pruner.pruneTrash(CALLER, { confirm: true });
  });
}
