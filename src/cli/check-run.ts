import type { APIResourceList } from "kubernetes-types/meta/v1.js";
import { apiVersionOf } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { readIfPresent } from "#core/support/files";
import { ProgressBar } from "#core/support/progress-bar";
import { type CheckProgress, type CheckReport, ImageChecks } from "#features/retention/check/schemas";
import { ask } from "#features/retention/client";
import type { ClientOptions } from "./client-command.ts";
import { currentProject, findConnection, withConnection } from "./connection.ts";
import { count, printable, progress } from "./output.ts";

/** The flags of `berth check`. */
export interface CheckOptions extends ClientOptions {
  direct?: boolean;
  rescue?: boolean;
}

type OnProgress = (progress: CheckProgress | undefined) => void;

/** Checks through Berth's server where there is one, since it can read its own store. */
export async function runCheck(options: CheckOptions): Promise<CheckReport> {
  return withConnection(await findConnection(options, options.direct ? "cluster" : "berth"), async (kube) => {
    const inServer = () => withProgressBar((onProgress) => checkInServer(kube, options, onProgress));
    if (options.rescue) return (await import("./rescue.ts")).checkAndRescue(options, kube, inServer);
    if (!options.direct && (await hasBerth(kube))) return inServer();
    progress(printable(`Checking ${new URL(kube.server).host} from this machine.`));
    return withProgressBar((onProgress) => checkFromHere(kube, options, onProgress));
  });
}

/** A Berth that is down is an error: its registry is down too, which a check from here might not show. */
async function hasBerth(kube: KubeClient): Promise<boolean> {
  try {
    const { resources } = await kube.request<APIResourceList>("GET", `/apis/${apiVersionOf(ImageChecks)}`);
    return resources.some(({ name }) => name === ImageChecks.plural);
  } catch (error) {
    if (hasReason(error, "NotFound", "Forbidden")) return false;
    throw error;
  }
}

async function checkInServer(kube: KubeClient, { namespace }: CheckOptions, onProgress: OnProgress) {
  const report = await ask(kube, ImageChecks, { namespace, progress: true }, (status) => onProgress(status.progress));
  onProgress({ done: report.checked, total: report.checked });
  return report;
}

async function checkFromHere(kube: KubeClient, options: CheckOptions, onProgress: OnProgress): Promise<CheckReport> {
  const { checkDirectly } = await import("#features/retention/check/direct");
  const { lookupFromHost: lookup } = await import("#operations/cluster/addresses");
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  const routeCa = [kube.address.ca, extra && (await readIfPresent(extra))].filter(Boolean).join("\n");
  const homeNamespace = options.server ? "default" : await currentProject(options);
  return checkDirectly(kube, { namespace: options.namespace, homeNamespace, lookup, routeCa, onProgress });
}

function withProgressBar(check: (onProgress: OnProgress) => Promise<CheckReport>): Promise<CheckReport> {
  const bar = new ProgressBar();
  const show: OnProgress = (now) => {
    if (now?.total) bar.show(now.done / now.total, `${now.done} of ${count(now.total, "image")}`);
  };
  return check(show).finally(() => bar.end());
}
