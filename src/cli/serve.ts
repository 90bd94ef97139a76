import { Option } from "commander";
import { UsageError } from "#core/support/errors";
import { untilAborted } from "#core/support/wait";
import type { InClusterDependencies } from "#operations/install/in-cluster";
import type { Mode } from "#runtime/api/feature";
import { DataDirectory } from "#runtime/config/data-directory";
import type { ServerOptions } from "#server/options";
import { command, type DataOptions, examples, integerBetween } from "./command.ts";
import { abortOnInterrupt } from "./interrupt.ts";

interface ServeOptions extends DataOptions {
  port?: number;
  bind: string;
  kubeconfig?: string;
  inCluster?: boolean;
  localCluster?: boolean;
  registryHost?: string;
  frontDoor?: boolean;
  config?: string;
  tls: boolean;
  tlsCert?: string;
  tlsKey?: string;
  listenFd?: number;
}

export const serve = command("serve", "run the server in the foreground: alone, or attached to a cluster")
  .option("--port <n>", "the port to listen on (default: the last one used, else 8443)", integerBetween(0, 65_535))
  .option("--bind <address>", "the address to listen on", "127.0.0.1")
  .option("--kubeconfig <file>", "the cluster to serve")
  .option("--config <file>", "the configuration")
  .option("--tls-cert <file>", "a certificate chain of your own; it is read again when it changes")
  .option("--tls-key <file>", "the key of --tls-cert")
  .option("--no-tls", "plain HTTP, behind a proxy that ends TLS")
  // These three are for the pod that `berth install` makes.
  .addOption(new Option("--in-cluster").conflicts("kubeconfig").hideHelp())
  .addOption(new Option("--registry-host <host>").hideHelp())
  .addOption(new Option("--front-door").hideHelp())
  // These two are for the local cluster's supervisor.
  .addOption(new Option("--local-cluster").conflicts("inCluster").hideHelp())
  .addOption(new Option("--listen-fd <n>").argParser(integerBetween(3, 1024)).hideHelp())
  .addHelpText("after", examples("berth serve", "berth serve --bind 0.0.0.0 --tls-cert chain.pem --tls-key key.pem"))
  .action(async (options: ServeOptions) => {
    const [mode, certificate] = [modeOf(options), certificateOf(options)];
    // Where memory is plentiful, V8 lets the heap grow to four times what is live before it collects.
    (await import("node:v8")).setFlagsFromString("--heap-growing-percent=30");
    const [{ startServer }, { loadConfig }, { createLogger }] = await Promise.all([
      import("#server/server"),
      import("#runtime/config/config"),
      import("#runtime/config/logger"),
    ]);
    const [data, config, log] = [new DataDirectory(options.data), await loadConfig(options.config), createLogger()];
    await data.claim();
    if (mode === "alone") await (await import("#operations/cluster/tools")).installAvailableTools(data);

    const listProcesses = async () => (await import("#operations/cluster/run-record")).supervisorOf(data).list();

    const interrupt = abortOnInterrupt();
    const { signal } = interrupt;
    try {
      const dependencies = { data, config, log, signal };
      const server = await startServer({
        ...options,
        mode,
        listProcesses: mode === "local" ? listProcesses : undefined,
        ...dependencies,
        connection: await connectionOf(options, dependencies),
        certificate,
      });
      log.info({ url: server.url }, "serving");
      await untilAborted(signal);
      await server.stop();
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      // What a pod set up before a start that failed must not keep the process alive.
      interrupt.abort();
    }
    log.info("stopped");
  });

function modeOf({ inCluster, localCluster, kubeconfig }: ServeOptions): Mode {
  if (inCluster) return "installed";
  if (localCluster) return "local";
  return kubeconfig ? "attached" : "alone";
}

async function connectionOf(
  { kubeconfig, inCluster }: ServeOptions,
  dependencies: InClusterDependencies,
): Promise<ServerOptions["connection"]> {
  const { loadKubeconfig, podConnection } = await import("#core/kube/kubeconfig");
  if (!inCluster) return kubeconfig ? loadKubeconfig(kubeconfig) : undefined;
  const connection = await podConnection();
  await (await import("#operations/install/in-cluster")).prepareInCluster(connection, dependencies);
  return connection;
}

function certificateOf({ tls, tlsCert: cert, tlsKey: key, kubeconfig }: ServeOptions): ServerOptions["certificate"] {
  if (!tls && (cert || key)) throw new UsageError("--no-tls cannot go with --tls-cert or --tls-key");
  if (!tls && kubeconfig) throw new UsageError("--no-tls cannot go with --kubeconfig: an API server insists on TLS");
  if (cert && key) return { cert, key };
  if (cert || key) throw new UsageError("--tls-cert and --tls-key go together");
  return tls ? undefined : "none";
}
