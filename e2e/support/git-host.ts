import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { buffer, json } from "node:stream/consumers";
import { outputOf } from "#core/support/subprocess";
import { HOST_NAME } from "#operations/cluster/addresses";
import { programPath } from "./programs.ts";

const GIT_ENV = {
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_AUTHOR_NAME: "Test author",
  GIT_AUTHOR_EMAIL: "author@example.test",
  GIT_COMMITTER_NAME: "Test committer",
  GIT_COMMITTER_EMAIL: "committer@example.test",
};

/** File contents by path. One that starts with `#!` is executable. */
export type Files = Record<string, string>;

export interface GitRepository {
  /** For pods of a cluster that was given the host's port with --host-port. */
  url: string;
  /** For programs on this machine. */
  localUrl: string;
  folder: string;
  git(...args: string[]): Promise<string>;
  /** Writes the files, commits everything to the current branch, and gives the commit's hash. */
  commit(files: Files, message?: string): Promise<string>;
}

export function lfsPointer(content: string): string {
  return `version https://git-lfs.github.com/spec/v1\noid sha256:${hashOf(content)}\nsize ${Buffer.byteLength(content)}\n`;
}

function hashOf(content: string): string {
  return createHash("sha256").update(content).digest("hex");
}

/** Serves repositories for cloning on the host's loopback, with Git's own `http-backend`. */
export class GitHost {
  /** Answers the paths that name no repository, so that one host port can serve a mock of something else too. */
  otherwise: RequestListener = (_, response) => response.writeHead(404).end();
  /** The Authorization header of every request so far. */
  readonly logins: (string | undefined)[] = [];
  readonly #server: Server;
  readonly #scheme: string;
  readonly #root: string;
  readonly #git: string;
  /** The login that each repository demands, if any. */
  readonly #logins = new Map<string, string | undefined>();
  /** What Git LFS serves, by repository and hash. */
  readonly #largeFiles = new Map<string, string>();

  private constructor(root: string, git: string, tls?: { cert: string; key: string }) {
    const serve: RequestListener = (request, response) => void this.#serve(request, response);
    this.#server = tls ? createTlsServer(tls, serve) : createServer(serve);
    this.#scheme = tls ? "https" : "http";
    this.#root = root;
    this.#git = git;
  }

  /** With no port, on any that is free. */
  static async start(port = 0, tls?: { cert: string; key: string }): Promise<GitHost> {
    const host = new GitHost(await mkdtemp(join(tmpdir(), "berth-git-")), await programPath("git"), tls);
    await once(host.#server.listen(port, "127.0.0.1"), "listening");
    return host;
  }

  /** A repository with one commit. `login` is `user:password`. */
  async create(name: string, files: Files, { branch = "main", login }: { branch?: string; login?: string } = {}) {
    const folder = join(this.#root, `${name}.git`);
    const git = async (...args: string[]) => (await outputOf(this.#git, args, { cwd: folder, env: GIT_ENV })).trim();
    const at = (host: string) =>
      `${this.#scheme}://${host}:${(this.#server.address() as AddressInfo).port}/${name}.git`;
    async function commit(changed: Files, message = "Change something"): Promise<string> {
      for (const [path, content] of Object.entries(changed)) {
        await mkdir(dirname(join(folder, path)), { recursive: true });
        await writeFile(join(folder, path), content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
      }
      await git("add", "--all");
      await git("commit", "--allow-empty", "--message", message);
      return git("rev-parse", "HEAD");
    }
    await mkdir(folder);
    await git("init", "--initial-branch", branch);
    await commit(files, "Start");
    this.#logins.set(`${name}.git`, login);
    return { url: at(HOST_NAME), localUrl: at("127.0.0.1"), folder, git, commit } satisfies GitRepository;
  }

  /** Stores a file in the Git LFS of a repository, and gives the pointer to commit in its place. */
  largeFile(repository: string, content: string): string {
    this.#largeFiles.set(`${repository}.git/${hashOf(content)}`, content);
    return lfsPointer(content);
  }

  async stop(): Promise<void> {
    this.#server.close().closeAllConnections();
    await Promise.all([once(this.#server, "close"), rm(this.#root, { recursive: true, force: true })]);
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { pathname, search } = new URL(request.url ?? "", "http://git");
    const [, name = ""] = pathname.split("/");
    this.logins.push(request.headers.authorization);
    if (!this.#logins.has(name)) return this.otherwise(request, response);
    const login = this.#logins.get(name);
    if (login && request.headers.authorization !== `Basic ${btoa(login)}`) {
      return response.writeHead(401, { "www-authenticate": 'Basic realm="git"' }).end();
    }
    if (pathname.includes("/info/lfs/")) return this.#serveLfs(name, request, response);
    const env = {
      ...GIT_ENV,
      GIT_PROJECT_ROOT: this.#root,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: String(request.headers["git-protocol"] ?? ""),
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers["content-type"],
      HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    };
    const backend = spawn(this.#git, ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(backend.stdin.on("error", () => undefined));
    const reply = await buffer(backend.stdout);
    const end = reply.indexOf("\r\n\r\n");
    const lines = reply.subarray(0, end).toString().split("\r\n");
    const { Status = "200", ...headers } = Object.fromEntries(lines.map((line) => line.split(": ")));
    return response.writeHead(Number.parseInt(Status, 10), headers).end(reply.subarray(end + 4));
  }

  /** The batch API, and downloads by the basic transfer. */
  async #serveLfs(name: string, request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const contentOf = (oid = "") => this.#largeFiles.get(`${name}/${oid}`);
    if (request.method === "GET") return response.end(contentOf(request.url?.split("/").at(-1)));
    const { host, authorization } = request.headers;
    const objects = ((await json(request)) as { objects: { oid: string }[] }).objects.map((object) => {
      if (contentOf(object.oid) === undefined) return { ...object, error: { code: 404, message: "No such object" } };
      const href = `${this.#scheme}://${host}/${name}/info/lfs/objects/${object.oid}`;
      return { ...object, actions: { download: { href, header: { authorization } } } };
    });
    return response.writeHead(200, { "content-type": "application/vnd.git-lfs+json" }).end(JSON.stringify({ objects }));
  }
}
