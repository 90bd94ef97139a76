import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { KubeClient } from "#core/kube/client";
import { ProjectRequests } from "#features/projects/schemas";
import { compiled } from "#operations/cluster/commands";
import type { ListeningSocket } from "#operations/cluster/supervisor/sockets";
import { adminToken, caFile } from "#runtime/config/access";
import type { DataDirectory } from "#runtime/config/data-directory";
import { WireClient } from "#services/registry/testing/wire-client";

/** `berth serve` alone, as a child of this process. It needs no root. */
export class ServerProcess {
  readonly client: WireClient;
  readonly connection: { url: string; ca: string; token: string };
  readonly pid: number;
  /** The lines of its log so far. */
  readonly log: string[];
  readonly #child: ChildProcess;

  private constructor(child: ChildProcess, connection: ServerProcess["connection"], log: string[]) {
    this.#child = child;
    this.pid = child.pid as number;
    this.connection = connection;
    this.client = new WireClient(connection);
    this.log = log;
  }

  /** `through` is a command that becomes the server, such as `unshare`. `socket` becomes its descriptor 3. */
  static async start(
    data: DataDirectory,
    flags: string[] = [],
    through: string[] = [],
    socket?: ListeningSocket,
  ): Promise<ServerProcess> {
    const serve = [process.execPath, compiled("cli/main.js"), "serve", "--data", data.root, "--port", "0", ...flags];
    const [file = "", ...args] = [...through, ...serve];
    const child = spawn(file, args, { stdio: ["ignore", "ignore", "pipe", socket?.descriptor ?? "ignore"] });
    socket?.close();
    const log: string[] = [];
    const url = await new Promise<string>((resolve, reject) => {
      child.on("error", reject).on("close", () => reject(new Error(`the server did not start:\n${log.join("\n")}`)));
      createInterface(child.stderr as Readable).on("line", (line) => {
        log.push(line);
        if (line.includes('"msg":"serving"')) resolve(JSON.parse(line).url);
      });
    });
    const ca = await readFile(caFile(data), "utf8");
    return new ServerProcess(child, { url, ca, token: await adminToken(data) }, log);
  }

  async newProject(name: string): Promise<void> {
    const kube = new KubeClient({ ...this.connection, server: this.connection.url });
    await kube.create(ProjectRequests, { metadata: { name } }).finally(() => kube.close());
  }

  /** Gives its exit code, which is null if the signal killed it. */
  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number | null> {
    if (this.#child.kill(signal)) await once(this.#child, "close");
    await this.client.close();
    return this.#child.exitCode;
  }
}
