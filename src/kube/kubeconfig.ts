import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { parse, stringify } from "yaml";
import { Failure, messageOf } from "../support/errors.ts";
import { readUserFile } from "../support/files.ts";

/** How to reach an API server. Certificates and keys are PEM text. */
export interface Connection {
  server: string;
  ca?: string;
  /** The name to ask for in TLS, if not the host of `server`. */
  serverName?: string;
  insecure?: boolean;
  cert?: string;
  key?: string;
  token?: string;
}

type Entry = Record<string, string | undefined>;

interface Kubeconfig {
  "current-context"?: string;
  contexts?: { name: string; context?: Entry }[];
  clusters?: { name: string; cluster?: Entry }[];
  users?: { name: string; user?: Entry }[];
}

/** The connection of a kubeconfig's current context. */
export async function loadKubeconfig(path: string): Promise<Connection> {
  const config = parseKubeconfig(await readUserFile(path, "the kubeconfig"), path);
  const context = config.contexts?.find(({ name }) => name === config["current-context"])?.context;
  const cluster = config.clusters?.find(({ name }) => name === context?.cluster)?.cluster;
  const user = config.users?.find(({ name }) => name === context?.user)?.user ?? {};
  if (!cluster?.server) throw new Failure(`the kubeconfig ${path} has no current context with a server`);
  if (user.exec || user["auth-provider"]) {
    throw new Failure(`the kubeconfig ${path} uses a credential plugin; Berth needs a token or a client certificate`);
  }

  const file = (name: string | undefined) => name && readFile(resolve(dirname(path), name), "utf8");
  const pem = (entry: Entry, field: string) => {
    const data = entry[`${field}-data`];
    return data ? Buffer.from(data, "base64").toString() : file(entry[field]);
  };
  return {
    server: cluster.server,
    serverName: cluster["tls-server-name"],
    insecure: Boolean(cluster["insecure-skip-tls-verify"]),
    ca: await pem(cluster, "certificate-authority"),
    cert: await pem(user, "client-certificate"),
    key: await pem(user, "client-key"),
    token: user.token ?? (await file(user.tokenFile))?.trim(),
  };
}

function parseKubeconfig(text: string, path: string): Kubeconfig {
  try {
    // A pretty error would quote the offending line, which may hold a token.
    return parse(text, { prettyErrors: false }) ?? {};
  } catch (error) {
    throw new Failure(`the kubeconfig ${path} is not YAML: ${messageOf(error)}`);
  }
}

/** A self-contained kubeconfig with one context, named "berth". */
export function formatKubeconfig({ server, serverName, ca, cert, key, token }: Connection, user = "admin"): string {
  const data = (pem: string | undefined) => pem && Buffer.from(pem).toString("base64");
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "berth",
    contexts: [{ name: "berth", context: { cluster: "berth", user, namespace: "default" } }],
    clusters: [
      { name: "berth", cluster: { server, "tls-server-name": serverName, "certificate-authority-data": data(ca) } },
    ],
    users: [{ name: user, user: { token, "client-certificate-data": data(cert), "client-key-data": data(key) } }],
  };
  return stringify(config, { lineWidth: 0 });
}
