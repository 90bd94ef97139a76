import type { Pod } from "kubernetes-types/core/v1.js";
import { Namespaces, Pods } from "#core/kinds/kubernetes";
import {
  apiVersionOf,
  formatKey,
  type KubeObject,
  keyOf,
  type ObjectKey,
  pathOf,
  qualifiedName,
  type ResourceType,
} from "#core/kinds/objects";
import { hasReason, StatusError } from "#core/kinds/status";
import type { KubeClient, ListOptions } from "#core/kube/client";
import { groupBy } from "#core/support/collections";
import { Memo } from "#core/support/memo";
import type { Action } from "#runtime/auth/authority";

/** Throws Forbidden unless the caller may perform the action. */
export type Authorize = (action: Action) => Promise<void>;

type ListScope = Pick<ListOptions, "namespace">;

const LOG_QUERY = { tailLines: 5, limitBytes: 2000 };
const LOG_TIMEOUT_MS = 5000;

/** Reads a cluster for one diagnosis. It caches each read, and records what it cannot read instead of failing. */
export class ClusterReader {
  readonly #kube: KubeClient;
  readonly #authorize: Authorize | undefined;
  readonly #reads = new Memo();
  readonly #unseen = new Map<string, string>();
  /** The lists read so far, by path and then by namespace. They answer the narrower reads that come later. */
  readonly #lists = new Map<string, Map<string | undefined, KubeObject[]>>();

  /** `authorize` is needed when `kube` has more rights than the caller. */
  constructor(kube: KubeClient, authorize?: Authorize) {
    this.#kube = kube;
    this.#authorize = authorize;
  }

  /** What could not be read, each with the reason. */
  get unseen(): string[] {
    return [...this.#unseen].map(([resource, why]) => `${resource} (${why})`).sort();
  }

  /** Gets an object, and throws if it cannot be read. */
  get<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey): Promise<T> {
    return this.#reads.once(["get", type, key], async () => {
      const listed = this.#listed(type, key.namespace)?.find(({ metadata }) => metadata?.name === key.name);
      if (listed) return listed;
      await this.#checkAccess("get", type, key);
      return this.#kube.get(type, key);
    });
  }

  /** Gets an object. Gives null if it does not exist, and undefined if it cannot be read. */
  find<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey): Promise<T | null | undefined> {
    return this.get(type, key).catch((error: unknown) =>
      hasReason(error, "NotFound") ? null : this.#recordUnreadable(qualifiedName(type), error),
    );
  }

  /** Lists objects, and throws if they cannot be read. A kind that the cluster does not have has no objects. */
  listAll<T extends KubeObject>(type: ResourceType<T>, { namespace }: ListScope): Promise<T[]> {
    return this.#reads
      .once(["list", type, namespace], async () => this.#listed(type, namespace) ?? this.#readList(type, namespace))
      .catch((error: unknown) => (hasReason(error, "NotFound") ? [] : Promise.reject(error)));
  }

  /** Lists objects. Gives undefined if they cannot be read. */
  list<T extends KubeObject>(type: ResourceType<T>, scope: ListScope): Promise<T[] | undefined> {
    return this.listAll(type, scope).catch((error: unknown) => this.#recordUnreadable(qualifiedName(type), error));
  }

  /** The last lines of a container's log. If the container has ended, they are of its last run. */
  async lastLogLines(pod: Pod, container: string): Promise<string[]> {
    const query = { ...LOG_QUERY, container };
    try {
      await this.#checkAccess("get", Pods, keyOf(pod), "log");
      const request = { query, accept: "*/*", timeoutMs: LOG_TIMEOUT_MS };
      const log = await this.#kube.request<string>("GET", pathOf(Pods, keyOf(pod), "log"), request);
      return String(log).split("\n").filter(Boolean);
    } catch (error) {
      // The container has not run, or its node has removed it.
      return hasReason(error, "BadRequest", "NotFound") ? [] : (this.#recordUnreadable("pods/log", error) ?? []);
    }
  }

  async #readList<T extends KubeObject>(type: ResourceType<T>, namespace: string | undefined): Promise<T[]> {
    await this.#checkAccess("list", type, { namespace });
    const { items } = await this.#kube.list(type, { namespace });
    // The items of a list do not say what they are.
    const objects = items.map((item) => ({ ...item, apiVersion: apiVersionOf(type), kind: type.kind }));
    this.#lists.set(
      pathOf(type, { namespace }),
      groupBy(objects, (one) => keyOf(one).namespace),
    );
    return objects;
  }

  /** The objects of one namespace, if a list that covers it has been read. */
  #listed<T extends KubeObject>(type: ResourceType<T>, namespace: string | undefined): T[] | undefined {
    const list = this.#lists.get(pathOf(type, {})) ?? this.#lists.get(pathOf(type, { namespace }));
    return list && ((list.get(namespace) ?? []) as T[]);
  }

  async #checkAccess(verb: string, type: ResourceType, key: Partial<ObjectKey>, subresource?: string): Promise<void> {
    // Names come from fields that anyone may set. These would change which path is requested.
    if ([key.name, key.namespace].some((part) => part !== undefined && /^\.{0,2}$|[/%]/.test(part))) {
      throw new StatusError("NotFound", `${type.plural} "${formatKey({ name: "", ...key })}" not found`);
    }
    // To RBAC, a namespace is inside itself.
    const namespace = type.namespaced ? key.namespace : type === Namespaces ? key.name : undefined;
    await this.#authorize?.({ verb, group: type.group, resource: type.plural, subresource, namespace, name: key.name });
  }

  #recordUnreadable(resource: string, error: unknown): undefined {
    if (!(error instanceof StatusError) || error.reason === "Unauthorized") throw error;
    this.#unseen.set(resource, error.reason === "Forbidden" ? "forbidden" : error.message);
    return undefined;
  }
}
