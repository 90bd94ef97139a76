import { lookup as resolve } from "node:dns";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { Namespaces, Nodes, Secrets, ServiceAccounts } from "#core/kinds/kubernetes";
import { apiVersionOf, type KubeObject, keyOf, pathOf, type ResourceType } from "#core/kinds/objects";
import { BuildConfigs, DeploymentConfigs, ImageStreams, Projects } from "#core/kinds/served";
import { WORKLOAD_TYPES } from "#core/kinds/workloads";
import { KubeClient } from "#core/kube/client";
import { sendJson, splitUrl } from "#core/support/http";
import { checkDirectly, type DirectCheck } from "../direct.ts";
import type { CheckReport } from "../schemas.ts";

export type Make = "Kubernetes" | "OpenShift 3.11" | "OpenShift 4";

const KUBERNETES_TYPES = [...WORKLOAD_TYPES, Namespaces, Nodes, Secrets, ServiceAccounts];
const OPENSHIFT_TYPES = [DeploymentConfigs, BuildConfigs, ImageStreams, Projects];

/** The read side of a cluster's API, with OpenShift's kinds as github.com/openshift/api declares them. */
export class MockCluster {
  /** The path of each request so far. */
  readonly requests: string[] = [];
  /** The status with which to refuse a request. */
  refusal: (request: { resource: string; namespace?: string }) => number | false | undefined = () => undefined;
  /** Digests whose Image object was deleted. */
  readonly deletedImages = new Set<string>();
  /** The manifests of each index. */
  readonly children = new Map<string, string[]>();
  readonly #objects = new Map<ResourceType, KubeObject[]>();
  readonly #server = createServer((request, response) => this.#answer(request, response));

  /** It has one node, and lasts as long as the test. */
  static async start(make: Make = "Kubernetes"): Promise<MockCluster> {
    const cluster = new MockCluster();
    const isOld = make === "OpenShift 3.11";
    for (const type of [...KUBERNETES_TYPES, ...(make === "Kubernetes" ? [] : OPENSHIFT_TYPES)]) {
      cluster.#objects.set(isOld && type.kind === "CronJob" ? { ...type, version: "v1beta1" } : type, []);
    }
    const prefix = isOld ? "beta.kubernetes.io" : "kubernetes.io";
    const labels = { [`${prefix}/os`]: "linux", [`${prefix}/arch`]: NODE_ARCHITECTURE };
    const nodeInfo = { operatingSystem: "linux", architecture: NODE_ARCHITECTURE };
    cluster.add({ kind: "Node", metadata: { name: "node", labels }, status: { nodeInfo } });
    cluster.add({ kind: "Namespace", metadata: { name: "kube-system", uid: "identity" } });
    await once(cluster.#server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => cluster.close());
    return cluster;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  add(...objects: KubeObject[]): void {
    for (const object of objects) [...this.#objects].find(([{ kind }]) => kind === object.kind)?.[1].push(object);
  }

  /** The names of tests lead to loopback, and no other has an address. */
  check(options: Partial<DirectCheck> = {}): Promise<CheckReport> {
    const kube = new KubeClient({ server: this.url });
    const lookup = (host, options, done) =>
      /^localhost$|\.test$/.test(host)
        ? resolve("127.0.0.1", options, done)
        : done(new Error(`no address for ${host}`));
    return checkDirectly(kube, { homeNamespace: "default", lookup, ...options }).finally(() => kube.close());
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const { path, query } = splitUrl(request);
    this.requests.push(path);
    if (query.has("watch")) return void response.flushHeaders();
    const [, namespace, resource = ""] =
      /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+))?\/([^/]+)/.exec(path) ?? [];
    const refusal = resource && this.refusal({ resource, namespace });
    const body = refusal ? undefined : (this.#discover(path) ?? this.#read(path, namespace, query));
    const code = body ? 200 : refusal || 404;
    sendJson(response, code, body ?? { kind: "Status", code, message: `it answered ${code}` });
  }

  #discover(path: string): object | undefined {
    const types = [...this.#objects.keys()];
    if (types.some((type) => path.replace(/^\/apis?\//, "") === apiVersionOf(type))) return { resources: [] };
    const names = [...new Set(types.flatMap(({ group }) => group || []))];
    return path === "/apis" ? { groups: names.map((name) => ({ name, versions: [{ version: "v1" }] })) } : undefined;
  }

  #read(path: string, namespace: string | undefined, query: URLSearchParams): object | undefined {
    for (const [type, all] of this.#objects) {
      const collection = pathOf(type, { namespace });
      if (!path.startsWith(collection)) continue;
      const objects = all.filter((object) => !namespace || keyOf(object).namespace === namespace);
      const [, name, subresource] = path.slice(collection.length).split("/");
      const named = objects.find((object) => keyOf(object).name === name);
      if (named) return subresource === "layers" ? this.#layersOf(named) : named;
      if (name) continue;
      const start = Number(query.get("continue"));
      const end = start + Number(query.get("limit"));
      const items = objects.slice(start, end).map(({ kind: _, ...item }) => item);
      return { kind: `${type.kind}List`, metadata: { continue: end < objects.length ? String(end) : "" }, items };
    }
    return undefined;
  }

  #layersOf({ status }): object {
    const tagged = (status.tags ?? []).flatMap(({ items }) => items ?? []).map(({ image }) => image);
    const images = [...tagged, ...tagged.flatMap((digest) => this.children.get(digest) ?? [])].map((digest) => [
      digest,
      { imageMissing: this.deletedImages.has(digest), layers: [], manifests: this.children.get(digest) },
    ]);
    return { kind: "ImageStreamLayers", blobs: {}, images: Object.fromEntries(images) };
  }
}

/** That of the images which tests assemble. */
const NODE_ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

const metadataOf = (key: string) => ({ namespace: key.split("/")[0], name: key.split("/")[1] });

function podSpec(image: string, secret?: string) {
  return { containers: [{ name: "main", image }], imagePullSecrets: secret ? [{ name: secret }] : undefined };
}

/** `key` is `namespace/name`. */
export function workload(kind: string, key: string, image: string, secret?: string) {
  const spec = { replicas: 1, template: { spec: podSpec(image, secret) } };
  return { kind, metadata: metadataOf(key), spec: kind === "CronJob" ? { jobTemplate: { spec } } : spec };
}

/** It runs, unless `status` says otherwise. */
export function pod(key: string, image: string, status: object = {}, secret?: string) {
  const containerStatuses = [{ name: "main", state: { running: {} }, ...status }];
  return { kind: "Pod", metadata: metadataOf(key), spec: podSpec(image, secret), status: { containerStatuses } };
}

export function pullSecret(key: string, host: string, password: string) {
  const config = JSON.stringify({ [host]: { auth: btoa(`owner:${password}`) } });
  return { kind: "Secret", metadata: metadataOf(key), data: { ".dockercfg": btoa(config) } };
}

/** The cause of each finding, by the name of each of its users. */
export function causesOf(findings: CheckReport["problems"]): Record<string, string> {
  return Object.fromEntries(findings.flatMap(({ cause, usedBy }) => usedBy.map(({ name }) => [name, cause])));
}
