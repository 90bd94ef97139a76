import type { Command } from "commander";
import { parseDuration } from "#core/support/duration";
import { UsageError } from "#core/support/errors";
import type { InstallContext } from "#operations/install/context";
import { DataDirectory } from "#runtime/config/data-directory";
import { command, type DataOptions, duration } from "./command.ts";
import { progress } from "./output.ts";

export interface ClusterOptions extends DataOptions {
  kubeconfig?: string;
  context?: string;
  timeout: string;
}

/** A command that changes a cluster which is not Berth's own. It finds it as kubectl does. */
export function clusterCommand(name: string, summary: string): Command {
  return command(name, summary)
    .option("--kubeconfig <file>", "the cluster, as one of its admins (default: $KUBECONFIG, else ~/.kube/config)")
    .option("--context <name>", "a context of the kubeconfig other than the current one")
    .option("--timeout <duration>", "how long to wait for each step", duration, "5m");
}

export async function withCluster<T>(
  options: ClusterOptions,
  work: (context: InstallContext) => Promise<T>,
): Promise<T> {
  const [{ loadKubeconfig, usualKubeconfigs }, { withConnection }] = await Promise.all([
    import("#core/kube/kubeconfig"),
    import("./connection.ts"),
  ]);
  // Whoever names a data directory does not mean the cluster of the usual kubeconfig.
  const files =
    options.kubeconfig ?? (options.data ? new DataDirectory(options.data).path("kubeconfig") : usualKubeconfigs());
  if (files.length === 0) throw new UsageError("there is no kubeconfig; name one with --kubeconfig");
  const wait = { timeoutMs: parseDuration(options.timeout), intervalMs: 250 };
  return withConnection(await loadKubeconfig(files, options.context), (kube) => work({ kube, wait, progress }));
}
