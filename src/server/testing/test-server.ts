import { randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Agent, fetch, type RequestInit, type Response } from "undici";
import { KubeClient } from "#core/kube/client";
import { postgresInsteadOf } from "#core/store/testing/test-store";
import { ProjectRequests } from "#features/projects/schemas";
import { addUser } from "#features/users/client";
import { assembleImage } from "#operations/platform/assemble";
import { type OciImage, pushImage } from "#operations/platform/image";
import { adminToken, caFile } from "#runtime/config/access";
import { parseConfig } from "#runtime/config/config";
import { DataDirectory } from "#runtime/config/data-directory";
import { createLogger } from "#runtime/config/logger";
import { RegistryClient } from "#runtime/registry-client/client";
import { type RunningServer, startServer } from "../server.ts";

/** An image with one layer for each text. */
export function imageOf(...layers: string[]): Promise<OciImage> {
  return assembleImage({ layers: layers.map((content) => ({ "/file": { content } })), config: { Cmd: ["run"] } });
}

export interface TestUser {
  name: string;
  token: string;
  kube: KubeClient;
}

/** The real server, alone, in this process, with the administrator's clients. */
export class TestServer {
  readonly data: DataDirectory;
  readonly url: string;
  readonly host: string;
  readonly token: string;
  readonly ca: string;
  readonly kube: KubeClient;
  readonly registry: RegistryClient;
  readonly #server: RunningServer;
  readonly #agent: Agent;
  readonly #userClients: KubeClient[] = [];

  private constructor(data: DataDirectory, server: RunningServer, ca: string, token: string) {
    this.data = data;
    this.url = server.url;
    this.host = new URL(server.url).host;
    this.token = token;
    this.ca = ca;
    this.kube = new KubeClient({ server: server.url, ca, token });
    this.registry = new RegistryClient(this.host, { ca, token });
    this.#server = server;
    this.#agent = new Agent({ connect: { ca } });
  }

  /** In a new data directory, unless one is given. `config` is YAML. */
  static async start(options: { config?: string; data?: DataDirectory } = {}): Promise<TestServer> {
    const data = options.data ?? new DataDirectory(await mkdtemp(join(tmpdir(), "berth-test-")));
    const config = parseConfig(options.config ?? "", "config.yaml");
    config.store.url ??= await postgresInsteadOf(data.root);
    const server = await startServer({
      mode: "alone",
      data,
      config,
      log: createLogger("error"),
      bind: "127.0.0.1",
      port: 0,
    });
    return new TestServer(data, server, await readFile(caFile(data), "utf8"), await adminToken(data));
  }

  /** A request as the administrator, unless it has an authorization header of its own. */
  fetch(
    path: string,
    { headers, ...init }: RequestInit & { headers?: Record<string, string> } = {},
  ): Promise<Response> {
    const withToken = { authorization: `Bearer ${this.token}`, ...headers };
    return fetch(new URL(path, this.url), { ...init, headers: withToken, dispatcher: this.#agent });
  }

  /** Adds a user, and gives their token and a client with it. */
  async newUser(name = `u-${randomBytes(4).toString("hex")}`): Promise<TestUser> {
    const { token } = await addUser(this.kube, name);
    const kube = new KubeClient({ server: this.url, ca: this.ca, token });
    this.#userClients.push(kube);
    return { name, token, kube };
  }

  async newProject(name = `p-${randomBytes(4).toString("hex")}`): Promise<string> {
    await this.kube.create(ProjectRequests, { metadata: { name } });
    return name;
  }

  /** Pushes to `project/stream[:tag]` an image with one layer for each text, and gives its digest. */
  async push(name: string, ...layers: string[]): Promise<OciImage["digest"]> {
    const [repository = "", tag = "latest"] = name.split(":");
    const image = await imageOf(...layers);
    await pushImage(this.registry, repository, tag, image);
    return image.digest;
  }

  /** Keeps the data. */
  async stop(): Promise<void> {
    await Promise.all([this.kube.close(), this.registry.close(), this.#agent.destroy()]);
    await Promise.all(this.#userClients.map((client) => client.close()));
    await this.#server.stop();
  }

  async destroy(): Promise<void> {
    await this.stop();
    await rm(this.data.root, { recursive: true, force: true });
  }
}
