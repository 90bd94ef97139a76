import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { apiVersionOf, type KubeObject, pathOf, type ResourceType } from "#core/kinds/objects";
import { WORKLOAD_TYPES } from "#core/kinds/workloads";
import { groupBy } from "#core/support/collections";
import { sendJson, splitUrl } from "#core/support/http";

/**
 * Discovery and paged lists, for the faults that a real API server cannot be made to show. Its watches connect and
 * then stay silent, as a stale one does.
 */
export class ListingServer {
  readonly resources = new Map<ResourceType, KubeObject[]>(WORKLOAD_TYPES.map((type) => [type, []]));
  /** The status with which to answer a request instead, or "hang up". */
  fault: (path: string, query: URLSearchParams) => number | "hang up" | undefined = () => undefined;
  /** The UID of its kube-system namespace. */
  identity = randomUUID();
  readonly #server = createServer((request, response) => this.#answer(request, response));

  static async start(): Promise<ListingServer> {
    const listing = new ListingServer();
    await once(listing.#server.listen(0, "127.0.0.1"), "listening");
    return listing;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const { path, query } = splitUrl(request);
    if (query.has("watch")) return void response.flushHeaders();
    const fault = this.fault(path, query);
    if (fault === "hang up") return void response.writeHead(200).write("{", () => response.destroy());
    const body = fault ? undefined : (this.#discover(path) ?? this.#list(path, query));
    sendJson(response, body ? 200 : (fault ?? 404), body ?? { message: `it answered ${fault ?? 404}` });
  }

  #discover(path: string): object | undefined {
    if (path === "/api/v1/namespaces/kube-system") return { metadata: { uid: this.identity } };
    const types = [...this.resources.keys()];
    if (path === "/apis") {
      const named = [...groupBy(types, ({ group }) => group)].filter(([name]) => name);
      return { groups: named.map(([name, own]) => ({ name, versions: own.map(({ version }) => ({ version })) })) };
    }
    const served = types.filter((type) => path.replace(/^\/apis?\//, "") === apiVersionOf(type));
    const resources = served.map(({ plural: name, kind, namespaced }) => ({ name, kind, namespaced, verbs: ["list"] }));
    return resources.length > 0 ? { resources } : undefined;
  }

  #list(path: string, query: URLSearchParams): object | undefined {
    const [, namespace] = /\/namespaces\/([^/]+)\//.exec(path) ?? [];
    const [, all] = [...this.resources].find(([type]) => pathOf(type, { namespace }) === path) ?? [];
    const objects = all?.filter(({ metadata }) => !namespace || metadata?.namespace === namespace);
    if (!objects) return undefined;
    const start = Number(query.get("continue"));
    const end = start + Number(query.get("limit"));
    return { metadata: { continue: end < objects.length ? String(end) : undefined }, items: objects.slice(start, end) };
  }
}
