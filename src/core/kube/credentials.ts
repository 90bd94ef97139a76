import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { MINUTE, SECOND } from "#core/support/duration";
import { Failure, hasCode, messageOf } from "#core/support/errors";
import { readUserFile } from "#core/support/files";

/** What a client presents to an API server. The certificate and key are PEM text. */
export interface Credential {
  token?: string;
  cert?: string;
  key?: string;
}

type Issued = Credential & { expiresAt?: number };

/** A kubeconfig's `exec`. */
export interface Plugin {
  command: string;
  apiVersion?: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  interactiveMode?: "Never" | "IfAvailable" | "Always";
  provideClusterInfo?: boolean;
}

const RENEW_EARLY_MS = 10 * SECOND;
/** Long enough for a login in a browser. */
const PLUGIN_PATIENCE_MS = 5 * MINUTE;

/** A credential that is fetched when it is first needed, and again when it expires or is refused. */
export class RenewedCredential {
  readonly #fetch: () => Promise<Issued>;
  #issued: Issued | undefined;
  #fetching: Promise<Issued> | undefined;

  constructor(fetch: () => Promise<Issued>) {
    this.#fetch = fetch;
  }

  async current(): Promise<Credential> {
    const { expiresAt = Number.POSITIVE_INFINITY } = this.#issued ?? {};
    if (this.#issued && Date.now() < expiresAt - RENEW_EARLY_MS) return this.#issued;
    this.#fetching ??= this.#fetch().finally(() => {
      this.#fetching = undefined;
    });
    this.#issued = await this.#fetching;
    return this.#issued;
  }

  discard(refused: Credential): void {
    if (this.#issued === refused) this.#issued = undefined;
  }
}

/** The kubelet replaces a service account's token in its file well before it expires. */
export function tokenFromFile(path: string): RenewedCredential {
  return new RenewedCredential(async () => ({
    token: (await readUserFile(path, "the token file")).trim(),
    expiresAt: Date.now() + MINUTE,
  }));
}

/** `cluster` is what the plugin is told of the cluster, if it asks. */
export function credentialFromPlugin(plugin: Plugin, cluster: object): RenewedCredential {
  return new RenewedCredential(async () => parseExecCredential(await runPlugin(plugin, cluster), plugin));
}

async function runPlugin(plugin: Plugin, cluster: object): Promise<string> {
  const { command, apiVersion, interactiveMode, installHint } = plugin;
  const interactive = interactiveMode !== "Never" && Boolean(process.stdin.isTTY);
  if (interactiveMode === "Always" && !interactive) throw pluginFailure(plugin, "needs a terminal");
  const spec = { interactive, cluster: plugin.provideClusterInfo ? cluster : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec }),
  };
  // A plugin prompts on standard error.
  const input = interactive ? "inherit" : "ignore";
  const child = spawn(command, plugin.args ?? [], { env, stdio: [input, "pipe", "inherit"] });
  const timer = setTimeout(() => child.kill(), PLUGIN_PATIENCE_MS);
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")])
    .catch((error: unknown) => {
      const absent = ["is not installed", installHint].filter(Boolean).join("\n");
      throw pluginFailure(plugin, hasCode(error, "ENOENT") ? absent : `cannot be run: ${messageOf(error)}`);
    })
    .finally(() => clearTimeout(timer));
  if (code !== 0) throw pluginFailure(plugin, code === null ? "did not finish" : `exited with ${code}`);
  return output;
}

/** Parses a plugin's output. Errors never quote it, since it may hold a token. */
function parseExecCredential(output: string, plugin: Plugin): Issued {
  let status: Record<string, string | undefined> | undefined;
  try {
    status = JSON.parse(output).status;
  } catch {
    throw pluginFailure(plugin, "printed no ExecCredential");
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status ?? {};
  if (!token && !(cert && key)) throw pluginFailure(plugin, "gave neither a token nor a certificate with its key");
  return { token, cert, key, expiresAt: Date.parse(expirationTimestamp ?? "") || undefined };
}

function pluginFailure({ command }: Plugin, problem: string): Failure {
  return new Failure(`the credential plugin ${command} ${problem}`);
}
