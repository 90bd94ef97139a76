import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { stringify } from "yaml";
import { hostAndPort } from "#core/support/address";
import { fromBase64, toBase64 } from "#core/support/base64";
import { Failure, messageOf } from "#core/support/errors";
import { readUserFile } from "#core/support/files";
import { isJsonObject } from "#core/support/json";
import { didYouMean } from "#core/support/nearest";
import { parseYaml } from "#core/support/yaml-documents";
import {
  type Credential,
  credentialFromPlugin,
  type Plugin,
  type RenewedCredential,
  tokenFromFile,
} from "./credentials.ts";

/** How to reach an API server. Certificates and keys are PEM text. */
export interface Connection extends Credential {
  server: string;
  ca?: string;
  /** The name to ask for in TLS, if not the host of `server`. */
  serverName?: string;
  insecure?: boolean;
  /** The URL of an HTTP proxy. */
  proxy?: string;
  /** A source of credentials that expire. They replace the token or the certificate. */
  renewed?: RenewedCredential;
}

/** A connection without its credentials. */
export type Address = Pick<Connection, "server" | "ca" | "serverName" | "insecure" | "proxy">;

type Fields = Record<string, string | undefined>;
type Section = "context" | "cluster" | "user";

interface Entry {
  fields: Fields;
  /** The folder of the entry's kubeconfig, to which its paths are relative. */
  folder: string;
}

interface Kubeconfig extends Record<Section, Map<string, Entry>> {
  current?: string;
}

/** Unsupported fields that are refused, since ignoring them would act as a different user. */
const UNSUPPORTED = ["auth-provider", "username", "as", "as-groups"];
const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
const PLUGIN_EXTENSION = "client.authentication.k8s.io/exec";

/** Those of the files that kubectl would read which exist: $KUBECONFIG's, else ~/.kube/config. */
export function usualKubeconfigs(): string[] {
  return (process.env.KUBECONFIG || join(homedir(), ".kube", "config")).split(delimiter).filter(existsSync);
}

/** The connection of a context, by default the current one. Of several files, the first to define a name wins. */
export async function loadKubeconfig(paths: string | string[], contextName?: string): Promise<Connection> {
  const { config, context, fail } = await selectContext(paths, contextName);
  const cluster = config.cluster.get(context.cluster ?? "");
  const user = config.user.get(context.user ?? "");
  if (typeof cluster?.fields.server !== "string" || !cluster.fields.server)
    throw fail(`has no server for the cluster "${context.cluster ?? ""}"`);
  if (context.user && !user) throw fail(`has no user "${context.user}"`);
  const unsupported = UNSUPPORTED.find((field) => user?.fields[field]);
  if (unsupported) throw fail(`uses "${unsupported}"; Berth needs a token, a client certificate or an exec plugin`);

  const connection: Connection = {
    server: cluster.fields.server.replace(/^(?!https?:\/\/)/, "https://"),
    serverName: cluster.fields["tls-server-name"],
    insecure: Boolean(cluster.fields["insecure-skip-tls-verify"]),
    proxy: cluster.fields["proxy-url"],
    ca: await readPem(cluster, "certificate-authority"),
  };
  if (!URL.canParse(connection.server)) throw fail(`has a server that is not a URL: ${cluster.fields.server}`);
  if (!user) return connection;
  return {
    ...connection,
    cert: await readPem(user, "client-certificate"),
    key: await readPem(user, "client-key"),
    token: user.fields.token,
    renewed: renewedCredentialOf(user, cluster, connection),
  };
}

/** The connection of the pod that this process runs in, as its service account. */
export async function podConnection(): Promise<Connection> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  if (!host || !port) throw new Failure("this is not a pod of a cluster: KUBERNETES_SERVICE_HOST is not set");
  return {
    server: `https://${hostAndPort(host, port)}`,
    ca: await readUserFile(join(ACCOUNT_FOLDER, "ca.crt"), "the cluster's certificate"),
    renewed: tokenFromFile(join(ACCOUNT_FOLDER, "token")),
  };
}

/** The namespace of a context: the project that `oc project` would name. */
export async function namespaceOfContext(paths: string | string[], contextName?: string): Promise<string> {
  return (await selectContext(paths, contextName)).context.namespace || "default";
}

async function selectContext(paths: string | string[], wanted: string | undefined) {
  const files = [paths].flat();
  const config = await readMerged(files);
  const fail = (problem: string) => new Failure(`the kubeconfig ${files.join(delimiter)} ${problem}`);
  const name = wanted ?? config.current;
  if (!name) throw fail("has no current context");
  const context = config.context.get(name)?.fields;
  if (!context) throw fail(`has no context "${name}".${didYouMean(name, config.context.keys())}`);
  return { config, context, fail };
}

async function readMerged(paths: string[]): Promise<Kubeconfig> {
  const merged: Kubeconfig = { context: new Map(), cluster: new Map(), user: new Map() };
  for (const path of paths) {
    const file = parseKubeconfig(await readUserFile(path, "the kubeconfig"), path);
    merged.current ||= String(file["current-context"] ?? "");
    for (const section of ["context", "cluster", "user"] as const) {
      for (const item of [file[`${section}s`]].flat().filter(isJsonObject)) {
        const entry = { fields: { ...(item[section] as Fields) }, folder: dirname(path) };
        if (!merged[section].has(String(item.name))) merged[section].set(String(item.name), entry);
      }
    }
  }
  return merged;
}

export function parseKubeconfig(text: string, path: string): Record<string, unknown> {
  try {
    return (parseYaml(text) ?? {}) as Record<string, unknown>;
  } catch (error) {
    throw new Failure(`the kubeconfig ${path} is not YAML: ${messageOf(error)}`);
  }
}

async function readPem({ fields, folder }: Entry, field: string): Promise<string | undefined> {
  const [data, file] = [fields[`${field}-data`], fields[field]];
  if (data) return fromBase64(data);
  return file && readUserFile(resolve(folder, file), `the kubeconfig's ${field}`);
}

function renewedCredentialOf({ fields, folder }: Entry, cluster: Entry, { ca }: Connection) {
  if (fields.tokenFile) return tokenFromFile(resolve(folder, fields.tokenFile));
  const plugin = fields.exec as Plugin | undefined;
  if (!plugin || fields.token) return undefined;
  if (typeof plugin.command !== "string") throw new Failure("the kubeconfig's exec plugin has no command");

  const { extensions, "certificate-authority": _, ...described } = cluster.fields;
  const extension = [extensions as unknown]
    .flat()
    .filter(isJsonObject)
    .find(({ name }) => name === PLUGIN_EXTENSION);
  const command = plugin.command.includes("/") ? resolve(folder, plugin.command) : plugin.command;
  return credentialFromPlugin(
    { ...plugin, command },
    {
      ...described,
      "certificate-authority-data": ca && toBase64(ca),
      config: extension?.extension,
    },
  );
}

/** A self-contained kubeconfig with one context, named "berth". */
export function formatKubeconfig({ server, serverName, ca, cert, key, token }: Connection, user = "admin"): string {
  const data = (pem: string | undefined) => pem && toBase64(pem);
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
