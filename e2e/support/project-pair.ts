import { join } from "node:path";
import type { Pod } from "kubernetes-types/core/v1.js";
import type { Digest } from "#core/images/digest";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Pods } from "#core/kinds/kubernetes";
import type { ProgramResult } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import type { PruneReport } from "#features/retention/schemas";
import { type OciImage, pushImage } from "#operations/platform/image";
import { imageOf } from "#server/testing/test-server";
import { type Site, uniqueName } from "./site.ts";
import { newProject, webImage } from "./web-app.ts";

/** A project that has images, and another whose pods may pull them. A test calls each image by a name of its own. */
export class ProjectPair {
  readonly owner: string;
  readonly users: string;
  readonly #site: Site;
  readonly #images = new Map<string, { stream: string; image: OciImage }>();

  private constructor(site: Site, owner: string, users: string) {
    this.#site = site;
    this.owner = owner;
    this.users = users;
  }

  static async create(site: Site): Promise<ProjectPair> {
    const [owner, users] = await Promise.all([newProject(site, "owner"), newProject(site, "users")]);
    await site.oc("policy", "add-role-to-group", "system:image-puller", `system:serviceaccounts:${users}`, "-n", owner);
    const pair = new ProjectPair(site, owner, users);
    await pair.pushWeb("current", "current");
    return pair;
  }

  async destroy(): Promise<void> {
    await this.#site.kubectl("delete", "namespace", this.users, "--wait=false", "--ignore-not-found");
    await this.#site.run("kubectl", ["annotate", "namespace", this.owner, "berth.dev/force-delete=true"]);
    await this.#site.kubectl("delete", "namespace", this.owner, "--wait=false", "--ignore-not-found");
  }

  /** An image that a tag keeps, for containers that are beside the point. */
  get current(): string {
    return this.pullSpec("current");
  }

  /** Pushes an image that runs, and gives its name by digest. */
  async pushWeb(name: string, tag?: string, stream?: string): Promise<string> {
    return this.push(name, await webImage(`${this.owner} ${name}`), tag, stream);
  }

  /** Pushes a tiny image that cannot run. */
  async pushInert(name: string, tag?: string): Promise<string> {
    return this.push(name, await imageOf(`${this.owner} ${name}`), tag);
  }

  async push(name: string, image: OciImage, tag = "latest", stream = "app"): Promise<string> {
    const client = await this.#site.registryClient();
    await pushImage(client, `${this.owner}/${stream}`, tag, image).finally(() => client.close());
    this.#images.set(name, { stream, image });
    return this.pullSpec(name);
  }

  imageOf(name: string): OciImage {
    return this.#pushed(name).image;
  }

  digestOf(name: string): Digest {
    return this.imageOf(name).digest;
  }

  pullSpec(name: string, host = INTERNAL_REGISTRY): string {
    return `${host}/${this.owner}/${this.#pushed(name).stream}@${this.digestOf(name)}`;
  }

  tagged(tag: string, stream = "app"): string {
    return `${INTERNAL_REGISTRY}/${this.owner}/${stream}:${tag}`;
  }

  /** In the users' project. */
  kubectl(...args: string[]): Promise<string> {
    return this.#site.kubectl("-n", this.users, ...args);
  }

  async apply(...items: object[]): Promise<void> {
    const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
    await this.kubectl("apply", "-f", await this.#site.file(`${uniqueName("apply")}.json`, list));
  }

  /** A running pod with this `app` label. */
  async awaitRunning(app: string): Promise<Pod> {
    const kube = await this.#site.kube();
    const running = async () => {
      const { items } = await kube.list(Pods, { namespace: this.users, labelSelector: `app=${app}` });
      const found = items.find(({ metadata, status }) => !metadata?.deletionTimestamp && status?.phase === "Running");
      if (!found)
        throw new Error(JSON.stringify(items.map(({ status }) => status?.containerStatuses ?? status?.phase)));
      return found;
    };
    return waitFor(`a pod of ${app} to run`, running, { timeoutMs: 120_000, intervalMs: 250 });
  }

  /** With the tightest policy. */
  prune(what: "images" | "trash"): Promise<ProgramResult> {
    const policy = ["--keep-younger-than=0s", ...(what === "images" ? ["--keep-tag-revisions=0"] : [])];
    return this.#site.run("berth", ["prune", what, "-n", this.owner, ...policy, "--confirm", "-o", "json"]);
  }

  /** Prunes and empties the trash, so that no pull can bring an image back. Gives why each digest was kept. */
  async pruneForGood(): Promise<{ reasons: Map<string, string> }> {
    const outcomes = [await this.prune("images"), await this.prune("trash")];
    for (const { code, stderr } of outcomes) if (code !== 0) throw new Error(stderr);
    const { kept }: PruneReport = JSON.parse(outcomes[0]?.stdout ?? "");
    return { reasons: new Map(kept.map(({ digest, reasons }) => [digest, reasons.join("\n")])) };
  }

  /** Manifest, config and layers, by a real client with no cache. */
  async pull(name: string): Promise<ProgramResult> {
    const source = `docker://${this.pullSpec(name, await this.#site.registry())}`;
    return this.#site.run("skopeo", ["copy", source, `dir:${join(this.#site.scratch, uniqueName("pulled"))}`]);
  }

  #pushed(name: string): { stream: string; image: OciImage } {
    const pushed = this.#images.get(name);
    if (!pushed) throw new Error(`no image was pushed as ${name}`);
    return pushed;
  }
}
