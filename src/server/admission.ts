import { admissionHandlers } from "../admission/index.ts";
import type { WebhookPaths } from "../admission/paths.ts";
import type { Context } from "../api/context.ts";
import { projectGuard } from "../retention/holds/project-guard.ts";
import { admitWorkload } from "../retention/sources/admit.ts";
import type { Handler } from "../support/http.ts";
import type { Surroundings } from "./subjects.ts";

/** Connects the webhooks to the subjects that decide them. */
export function admission(
  context: Context,
  { claimAll, refreshHolds }: Surroundings,
  paths: WebhookPaths,
): Map<string, Handler> {
  const guard = projectGuard(context, refreshHolds);
  return admissionHandlers({
    paths,
    claimAll,
    log: context.log,
    admitWorkload: (write) => admitWorkload(context, write),
    admitProjectDeletion: (deletion) => guard(deletion.object, deletion),
  });
}
