import type { Node, Pod } from "kubernetes-types/core/v1.js";
import { Counter } from "prom-client";
import { type CopyRecord, copyRepository, copyTable, digestFor, digestsIn } from "#core/images/copies";
import type { Digest } from "#core/images/digest";
import { tryParseReference } from "#core/images/reference";
import { findRepository, type Repository } from "#core/images/repositories";
import { Nodes } from "#core/kinds/kubernetes";
import type { KubeObject } from "#core/kinds/objects";
import { parseQuantity } from "#core/kinds/quantity";
import type { KubeClient } from "#core/kube/client";
import type { Cluster } from "#core/kube/cluster";
import type { Informer } from "#core/kube/informer";
import { ReadCache } from "#core/store/read-cache";
import { parseDuration } from "#core/support/duration";
import { imagesOf, isImageId } from "#features/admission/pod-images";
import type { Config } from "#runtime/config/config";
import type { Context } from "#runtime/controller/context";
import { fullNameOf, originOf } from "#runtime/registry-client/client";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import { Lookups } from "#services/registry/lookups";
import { projectUidOf } from "#services/streams/repositories";
import { Origins } from "./origins.ts";
import { optsOut, switchToCopy, workloadOf } from "./pod-copies.ts";
import { findPolicyRefusal } from "./policy.ts";
import { type ProjectImage, projectImageOf } from "./records.ts";
import type { CopyStatus } from "./schema.ts";
import { statusOf } from "./status.ts";
import { storedManifests } from "./stored.ts";

const CACHE_BYTES = 4 * 1024 * 1024;
/** For a cluster that has scaled down to no node. */
const USUAL_PLATFORM = "linux/amd64";
const PLATFORM_LABELS = ["kubernetes.io/os", "kubernetes.io/arch"];

type NodeBrief = Node & { searchesRegistries?: boolean };

function trimNode({ metadata, status }: Node): NodeBrief {
  return { metadata, searchesRegistries: status?.nodeInfo?.containerRuntimeVersion.startsWith("cri-o") };
}

/** The kept copies of outside images, as admission, builds, checks and the controllers use them. */
export class Copies {
  readonly settings: { graceMs: number; checkEveryMs: number; budget: number | undefined };
  readonly origins: Origins;
  readonly #context: Context;
  readonly #cluster: Cluster;
  readonly #config: Config["copies"];
  readonly #nodes: Informer<NodeBrief>;
  readonly #lost: ReadCache<CopyRecord[]>;
  readonly #uses: Counter<"by">;

  constructor(context: Context, cluster: Cluster, outside: OutsideRegistries, config: Config["copies"]) {
    this.settings = {
      graceMs: parseDuration(config.grace),
      checkEveryMs: parseDuration(config.checkEvery),
      budget: config.budget === undefined ? undefined : parseQuantity(String(config.budget)),
    };
    this.origins = new Origins(outside, cluster.kube);
    this.#context = context;
    this.#cluster = cluster;
    this.#config = config;
    this.#nodes = cluster.informer(Nodes, { trim: trimNode });
    this.#lost = new ReadCache(context.store, CACHE_BYTES, (records) => JSON.stringify(records).length);
    this.#uses = new Counter({
      name: "berth_copies_used_total",
      help: "How often a pod or a build was given a kept copy in place of an outside image.",
      labelNames: ["by"],
      registers: [context.metrics],
    });
    for (const by of ["pod", "build"]) this.#uses.inc({ by }, 0);
  }

  /** The full name of an image, if it is in another registry and the configuration lets it be copied. */
  nameOf(image: string): string | undefined {
    const { enabled, exclude } = this.#config;
    const reference = enabled && !isImageId(image) ? tryParseReference(image) : undefined;
    if (!reference || this.#context.names.all.includes(reference.registry ?? "")) return undefined;
    // Where nodes search for a name with no registry, a stranger may own it on Docker Hub.
    if (!reference.registry && this.#nodes.list().some(({ searchesRegistries }) => searchesRegistries))
      return undefined;
    const origin = `${originOf(reference)}/`;
    const spellings = [origin, origin.replace(/^docker\.io\/library\//, "docker.io/")];
    const isExcluded = exclude.some((prefix) => spellings.some((one) => one.startsWith(`${prefix}/`)));
    const name = fullNameOf(reference);
    // Docker Hub's prefix can make a short name too long.
    return isExcluded || !tryParseReference(name) ? undefined : name;
  }

  nodes(): Informer<NodeBrief> {
    return this.#nodes;
  }

  /** Those of the cluster's nodes, such as `linux/amd64`. */
  platforms(): string[] {
    const all = this.#nodes
      .list()
      .map(({ metadata }) => PLATFORM_LABELS.map((key) => metadata?.labels?.[key]).join("/"));
    return all.length > 0 ? [...new Set(all)].sort() : [USUAL_PLATFORM];
  }

  async repositoryOf({ project, image }: ProjectImage): Promise<Repository | undefined> {
    const projectUid = await projectUidOf(this.#context, project);
    return findRepository(this.#context.store.db, { ...copyRepository(project, image), projectUid });
  }

  /** The name by which a workload pulls its copy, if it has one and wants it. */
  async find(record: CopyRecord, workload: string | undefined): Promise<string | undefined> {
    const { store, names } = this.#context;
    const { project, image } = projectImageOf(record);
    const digest = digestFor(record, workload);
    if (!digest || record.optedOut.includes(workload ?? "")) return undefined;
    const key = { ...copyRepository(project, image), projectUid: await projectUidOf(this.#context, project) };
    return (await Lookups.of(store).image(key, digest)) && names.pullSpec(key, digest);
  }

  /** Gives a new pod, in place, the copy of each image whose loss is known. It asks no registry, and never throws. */
  async complete(project: string, pod: Pod): Promise<void> {
    if (optsOut(pod)) return;
    try {
      for (const slot of imagesOf(pod.spec)) {
        const image = slot.neverPulls ? undefined : this.nameOf(slot.image);
        const record = image && (await this.#lostIn(project))?.find((lost) => lost.image === image);
        const copy = record && (await this.find(record, workloadOf(pod, record)));
        if (copy) switchToCopy(pod, slot, record.image, copy);
      }
    } catch (error) {
      this.#context.log.warn({ err: error, project }, "a pod was admitted without its copies");
    }
  }

  /** Tells people that an object was given a copy. */
  async reportUse(by: "pod" | "build", about: KubeObject, record: CopyRecord, copy: string): Promise<void> {
    this.#uses.inc({ by });
    const why = (await this.statusOf(record)).message ?? "it could not be pulled";
    const message = `Using the kept copy of ${record.image}, ${copy.split("@")[1]}: ${why}`;
    await this.#cluster.event(about, "Warning", "KeptCopyUsed", message.slice(0, 1000));
  }

  async statusOf(record: CopyRecord, workload?: string): Promise<CopyStatus> {
    const { db } = this.#context.store;
    const repository = await this.repositoryOf(projectImageOf(record));
    const kept: Digest[] = [];
    for (const digest of digestsIn(record))
      if (await storedManifests(db, repository, digest, this.platforms())) kept.push(digest);
    return statusOf(record, kept, { graceMs: this.settings.graceMs, now: this.#context.store.now(), workload });
  }

  /** Why the cluster would refuse a pod that names the copy, if it would. */
  async policyRefusalOf(kube: KubeClient, record: CopyRecord): Promise<string | undefined> {
    const copy = await this.find(record, record.users[0]?.workload);
    return copy && findPolicyRefusal(kube, record, copy);
  }

  #lostIn(namespace: string): Promise<CopyRecord[] | undefined> {
    return this.#lost.get(namespace, async (db) => ({
      value: (await copyTable.list(db, { namespace })).filter(({ loss, policyRefusal }) => loss && !policyRefusal),
      topics: [copyTable.topic],
    }));
  }
}
