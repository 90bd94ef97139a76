import type { Pod } from "kubernetes-types/core/v1.js";
import { expect } from "vitest";
import { Pods } from "#core/kinds/kubernetes";
import { HOST_NAME } from "#operations/cluster/addresses";
import { pushImage } from "#operations/platform/image";
import { RegistryClient } from "#runtime/registry-client/client";
import { MockRegistry } from "#runtime/registry-client/testing/mock-registry";
import { eventually } from "./eventually.ts";
import { type Site, uniqueName } from "./site.ts";
import { webImage } from "./web-app.ts";

const PULL_FAILED = /ErrImagePull|ImagePullBackOff|ErrImageNeverPull/;

interface PodOptions {
  image?: string;
  policy?: string;
  /** The name of a Secret from `addLogin`. */
  login?: string;
  asInit?: boolean;
}

/** An image in another registry that wants a password, and pods of it on one node. */
export class PrivateImage {
  readonly byTag: string;
  readonly byDigest: string;
  /** While it is set, the registry answers 503. */
  isDown = false;
  readonly #site: Site;
  readonly #mock: MockRegistry;

  private constructor(site: Site, mock: MockRegistry, repository: string, digest: string) {
    this.#site = site;
    this.#mock = mock;
    this.byTag = `${HOST_NAME}:${mock.port}/${repository}:v1`;
    this.byDigest = `${HOST_NAME}:${mock.port}/${repository}@${digest}`;
    mock.intercept = ({ headers }, response) => {
      if (this.isDown) response.writeHead(503).end();
      else if (headers.authorization !== `Basic ${btoa("owner:secret")}`)
        response.writeHead(401, { "www-authenticate": 'Basic realm="mock"' }).end();
    };
  }

  /** Nodes must reach `port` as an insecure registry. */
  static async serve(site: Site, port: number): Promise<PrivateImage> {
    const repository = `team/${uniqueName("private")}`;
    const [mock, image] = await Promise.all([MockRegistry.start(port), webImage(repository)]);
    const client = new RegistryClient(mock.host, { insecure: true });
    await pushImage(client, repository, "v1", image).finally(() => client.close());
    return new PrivateImage(site, mock, repository, image.digest);
  }

  close(): Promise<void> {
    return this.#mock.close();
  }

  /** The Secret is named after its password, of which "secret" is the right one. */
  async addLogin(project: string, password = "secret"): Promise<void> {
    const server = `--docker-server=${HOST_NAME}:${this.#mock.port}`;
    const login = [server, "--docker-username=owner", `--docker-password=${password}`];
    await this.#site.kubectl("create", "secret", "docker-registry", password, "-n", project, ...login);
  }

  async createPod(namespace: string, { image = this.byTag, policy, login, asInit }: PodOptions = {}): Promise<Pod> {
    const main = { name: "main", image, imagePullPolicy: policy };
    const spec = {
      nodeName: "node1",
      terminationGracePeriodSeconds: 0,
      imagePullSecrets: login ? [{ name: login }] : undefined,
      initContainers: asInit ? [{ ...main, name: "init" }] : undefined,
      containers: [main],
    };
    return (await this.#site.kube()).create(Pods, { metadata: { namespace, generateName: "private-" }, spec });
  }

  /** "running", "refused" once a pull has failed, "gone", or else "waiting". */
  async stateOf({ metadata }: Pod, container = "main"): Promise<string> {
    const pod = await (await this.#site.kube()).find(Pods, {
      namespace: metadata?.namespace,
      name: metadata?.name ?? "",
    });
    if (!pod) return "gone";
    const { initContainerStatuses = [], containerStatuses = [], ephemeralContainerStatuses = [] } = pod.status ?? {};
    const statuses = [...initContainerStatuses, ...containerStatuses, ...ephemeralContainerStatuses];
    const { state } = statuses.find(({ name }) => name === container) ?? {};
    if (state?.running) return "running";
    return PULL_FAILED.test(state?.waiting?.reason ?? "") ? "refused" : "waiting";
  }

  async expectRuns(project: string, options?: PodOptions): Promise<Pod> {
    const pod = await this.createPod(project, options);
    await eventually(() => this.stateOf(pod)).toBe("running");
    return pod;
  }

  /** By each way that a new pod or container can name it. `running` is a pod of the project, of any other image. */
  async expectRefused(running: Pod): Promise<void> {
    const { namespace = "", name = "" } = running.metadata ?? {};
    await this.addLogin(namespace, "guessed");
    const ways = [{}, { image: this.byDigest }, { policy: "Never" }, { login: "guessed" }, { asInit: true }];
    await this.#site.kubectl(
      "debug",
      "-n",
      namespace,
      name,
      `--image=${this.byTag}`,
      "-c",
      "debug",
      "--profile=baseline",
    );
    await Promise.all([
      this.#expectPullFails(running, "debug"),
      ...ways.map(async (way) => this.#expectPullFails(await this.createPod(namespace, way), way.asInit && "init")),
    ]);
  }

  async #expectPullFails(pod: Pod, container?: string): Promise<void> {
    await eventually(() => this.stateOf(pod, container)).toMatch(/running|refused/);
    expect(await this.stateOf(pod, container)).not.toBe("running");
  }
}
