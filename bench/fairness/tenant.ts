import type { Readable } from "node:stream";
import { pathOf } from "#core/kinds/objects";
import { waitForSuccess } from "#core/support/wait";
import { ProjectRequests } from "#features/projects/schemas";
import type { Access } from "#runtime/config/access";
import { newImage, UnexpectedAnswer, WireClient } from "#services/registry/testing/wire-client";

/** A user's token, with the addresses of the cluster and of Berth. `ca` is Berth's. */
export type Login = Access & { ca: string };

const IMAGE = newImage();

/** A user with a project, which has the image `app:latest`. Answers are not parsed, to leave the cores to the server. */
export class Tenant {
  readonly project: string;
  /** Berth's own address: the registry, and its APIs with no cluster in between. */
  readonly berth: WireClient;
  readonly cluster: WireClient;
  readonly #watches: Readable[] = [];
  #pushes = 0;

  private constructor({ url, ca, apiServer, apiCa, token }: Login, project: string) {
    this.project = project;
    this.berth = new WireClient({ url, ca, token });
    this.cluster = new WireClient({ url: apiServer, ca: apiCa, token });
  }

  static async start(login: Login, project: string): Promise<Tenant> {
    const tenant = new Tenant(login, project);
    await tenant.newProject(project);
    return tenant;
  }

  /** The body is given as it is to be sent, or as an object. */
  async send(method: string, path: string, body?: object | string, type = "application/json", to = this.berth) {
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const answer = await to.send(method, path, text, { "content-type": type });
    if (answer.status >= 300) throw new UnexpectedAnswer(`${method} ${path}`, answer);
    return answer.body;
  }

  async newProject(name: string): Promise<void> {
    await this.send("POST", pathOf(ProjectRequests), { metadata: { name } });
    await waitForSuccess(`the right to push to ${name}`, () => this.berth.push(`${name}/app`, IMAGE, "latest"));
  }

  /** Pushes a new image that has the same blobs as all the others. */
  async push(stream: string, tag?: string): Promise<void> {
    const repository = `${this.project}/${stream}`;
    const image = newImage(IMAGE.blobs.slice(1), { annotations: { push: String(this.#pushes++) } });
    const { status } = await this.berth.putManifest(repository, image, tag);
    if (status !== 201) await this.berth.push(repository, image, tag);
  }

  async watch(path: string, { reads }: { reads: boolean }): Promise<void> {
    const { statusCode, body } = await this.berth.open("GET", path);
    if (statusCode !== 200) throw new Error(`a watch of ${path} got ${statusCode}`);
    this.#watches.push(body.on("error", () => undefined));
    if (reads) body.resume();
  }

  closeWatches(): void {
    for (const watch of this.#watches.splice(0)) watch.destroy();
  }

  async close(): Promise<void> {
    await Promise.all([this.berth.close(), this.cluster.close()]);
  }
}
