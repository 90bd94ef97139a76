import type { Connection } from "#core/kube/kubeconfig";
import type { Log } from "#core/support/log";
import type { ListProcesses } from "#features/console/health";
import type { Mode } from "#runtime/api/feature";
import type { Config } from "#runtime/config/config";
import type { DataDirectory } from "#runtime/config/data-directory";
import type { CertificateFiles } from "./given-certificate.ts";

/** How to run a server. Every mode but "alone" needs a `connection`. */
export interface ServerOptions {
  mode: Mode;
  data: DataDirectory;
  config: Config;
  log: Log;
  bind: string;
  /** By default the port of the last run, else 8443, else any that is free. */
  port?: number;
  /** The cluster to serve. */
  connection?: Connection;
  /** The name by which pods and people know an installed registry. */
  registryHost?: string;
  /** Opens an installation's front door. */
  frontDoor?: boolean;
  /** A certificate to serve beside Berth's own, or "none" for plain HTTP behind a proxy. */
  certificate?: CertificateFiles | "none";
  /** The socket on the host's loopback that the local cluster's supervisor hands over. */
  listenFd?: number;
  /** For the console to show the health of the local cluster. */
  listProcesses?: ListProcesses;
  /** Gives up a start that is still waiting for its cluster. */
  signal?: AbortSignal;
}

/** The life of a server, for its parts. Cleanups run last first, after the signal has aborted. */
export interface Lifetime {
  signal: AbortSignal;
  onStop(cleanup: () => unknown): void;
}
