import { CronJobs, Namespaces, Pods } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey, qualifiedName, type ResourceType } from "#core/kinds/objects";
import { Projects } from "#core/kinds/served";
import { hasReason, ignore, StatusError } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { listGroups } from "#core/kube/discovery";
import { append } from "#core/support/collections";
import { forEachConcurrently } from "#core/support/concurrency";
import { Memo } from "#core/support/memo";
import { type FailedList, failuresOf } from "#services/holds/failed-lists";

/** The part of a cluster to read. */
export interface ViewScope {
  /** Without it, all of them. */
  namespace?: string;
  /** Set if the reader may lack rights. It is where to look when the cluster will not name its namespaces. */
  homeNamespace?: string;
}

/** Where OpenShift 3 and Kubernetes before 1.21 serve them. */
const BetaCronJobs: ResourceType = { ...CronJobs, version: "v1beta1" };
const LISTS_AT_ONCE = 8;
const NAMESPACES_NAMED = 5;

/** Reads a cluster for one check, and records what it could not read. */
export class ClusterView {
  readonly kube: KubeClient;
  /** The reads that went wrong, without which the check cannot pass. */
  readonly failures: FailedList[] = [];
  readonly #scope: ViewScope;
  readonly #groups: string[];
  readonly #reads = new Memo();
  readonly #listed = new Set<string>();
  /** The resources that the reader has no right to, by the words for where. */
  readonly #forbidden = new Map<string, string[]>();

  private constructor(kube: KubeClient, scope: ViewScope, groups: string[]) {
    this.kube = kube;
    this.#scope = scope;
    this.#groups = groups;
  }

  static async open(kube: KubeClient, scope: ViewScope = {}): Promise<ClusterView> {
    const groups = (await listGroups(kube)).map(({ name }) => name);
    return new ClusterView(kube, scope, groups);
  }

  /** What the reader had no right to, in words. */
  get forbidden(): string[] {
    return [...this.#forbidden].map(([where, names]) => `${[...new Set(names)].sort().join(", ")}${where} (forbidden)`);
  }

  serves({ group }: ResourceType): boolean {
    return this.#groups.includes(group);
  }

  hasListed(type: ResourceType): boolean {
    return this.#listed.has(qualifiedName(type));
  }

  /** Passes on each object that may be listed, and keeps only a page in memory. */
  async forEach<T extends KubeObject>(type: ResourceType<T>, visit: (object: T) => void): Promise<void> {
    if (this.serves(type)) this.failures.push(...(await failuresOf(type, () => this.#listPermitted(type, visit))));
  }

  /** Gets an object, once. Gives null if it does not exist, and undefined if it cannot be read. */
  find<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey): Promise<T | null | undefined> {
    const name = qualifiedName(type);
    return this.#reads.once([name, key], () =>
      this.kube.get(type, key).catch((error: unknown) => {
        if (!(error instanceof StatusError)) throw error;
        if (error.reason === "NotFound" || error.reason === "BadRequest") return null;
        if (error.reason === "Forbidden") append(this.#forbidden, " that workloads name", name);
        else if (!this.failures.some((failure) => failure.name === name))
          this.failures.push({ name, group: type.group, problem: `cannot read ${name}: ${error.message}` });
        return undefined;
      }),
    );
  }

  async #listPermitted<T extends KubeObject>(type: ResourceType<T>, visit: (object: T) => void): Promise<void> {
    const mayList = (namespace: string | undefined) =>
      this.#list(type, namespace, visit).then(
        () => true,
        (error: unknown) => (this.#scope.homeNamespace ? ignore("Forbidden")(error) : Promise.reject(error)),
      );
    if (await mayList(this.#scope.namespace)) return;

    const permitted: string[] = [];
    const candidates = type.namespaced && !this.#scope.namespace ? await this.#namespaces() : [];
    await forEachConcurrently(candidates, LISTS_AT_ONCE, async (one) => (await mayList(one)) && permitted.push(one));
    append(this.#forbidden, permitted.length > 0 ? ` outside ${nameSome(permitted)}` : "", qualifiedName(type));
  }

  async #list<T extends KubeObject>(
    type: ResourceType<T>,
    namespace: string | undefined,
    visit: (object: T) => void,
  ): Promise<void> {
    try {
      for await (const { items } of this.kube.pages(type, { namespace })) items.forEach(visit);
      this.#listed.add(qualifiedName(type));
    } catch (error) {
      // A cluster may lack any kind but pods.
      if (!hasReason(error, "NotFound") || type === Pods) throw error;
      if (type === CronJobs) await this.#list(BetaCronJobs as ResourceType<T>, namespace, visit);
    }
  }

  /** OpenShift lists the projects that a user belongs to. Kubernetes lists all namespaces or none. */
  #namespaces(): Promise<string[]> {
    return this.#reads.once("namespaces", async () => {
      const type = this.serves(Projects) ? Projects : Namespaces;
      const list = await this.kube.list<KubeObject>(type).catch(ignore("Forbidden"));
      return [
        ...new Set([this.#scope.homeNamespace ?? [], ...(list?.items ?? []).map((one) => keyOf(one).name)].flat()),
      ];
    });
  }
}

function nameSome(namespaces: string[]): string {
  const more = namespaces.length - NAMESPACES_NAMED;
  return namespaces.sort().slice(0, NAMESPACES_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
