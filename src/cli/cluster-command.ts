import type { Command } from "commander";
import { parseDuration } from "#core/support/duration";
import { UsageError } from "#core/support/errors";
import type { InstallContext } from "#operations/install/context";
import { DataDirectory } from "#runtime/config/data-directory";
import { command, type DataOptions, duration } from "./command.ts";
import { progress } from "./output.ts";

/** The flags that `clusterCommand` adds. */
export interface ClusterCommandOptions extends DataOptions {
  kubeconfig?: string;
  context?: string;
  timeout: string;
}

/** A command that changes a cluster other than the local one, which it finds as kubectl does. */
export function clusterCommand(name: string, summary: string): Command {
  return command(name, summary)
    .option("--kubeconfig <file>", "the cluster, as one of its admins (default: $KUBECONFIG, else ~/.kube/config)")
    .option("--context <name>", "a context of the kubeconfig other than the current one")
    .option("--timeout <duration>", "how long to wait for each step", duration, "5m");
}

export async function withCluster<T>(
  options: ClusterCommandOptions,
  work: (context: InstallContext) => Promise<T>,
): Promise<T> {
  const { loadKubeconfig, usualKubeconfigs } = await import("#core/kube/kubeconfig");
  const { withConnection } = await import("./connection.ts");
  // With --data, the kubeconfig is that directory's, and never the user's default one.
  const files =
    options.kubeconfig ?? (options.data ? new DataDirectory(options.data).path("kubeconfig") : usualKubeconfigs());
  if (files.length === 0) throw new UsageError("there is no kubeconfig; name one with --kubeconfig");
  const wait = { timeoutMs: parseDuration(options.timeout), intervalMs: 250 };
  return withConnection(await loadKubeconfig(files, options.context), (kube) => work({ kube, wait, progress }));
}
