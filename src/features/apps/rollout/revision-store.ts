import { EventEmitter, once } from "node:events";
import type { ReplicationController } from "kubernetes-types/core/v1.js";
import { ReplicationControllers } from "#core/kinds/kubernetes";
import { controllerOf, formatKey, keyOf, type ObjectKey } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import type { Cluster } from "#core/kube/cluster";
import { MultiIndex } from "#core/kube/multi-index";
import { SECOND } from "#core/support/duration";
import { type Watch, watch } from "#runtime/controller/controller";
import { type DeploymentConfig, DeploymentConfigs } from "../config/schema.ts";
import { CONFIG_NAME } from "./names.ts";
import { labelValue } from "./naming.ts";
import { configNameOf, type Revision, readRevision } from "./revision.ts";

const CATCH_UP_MS = SECOND;

/**
 * The ReplicationControllers of each config. A read never predates this server's own writes: it comes from the watch
 * once that has delivered them, and else from the cluster. Writes are conditional on what was read.
 */
export class RevisionStore {
  /** The controller that reads from this store must have this watch. */
  readonly watch: Watch;
  readonly #kube: KubeClient;
  readonly #byConfig = new MultiIndex<ReplicationController>();
  readonly #changes = new EventEmitter<Record<string, []>>();
  /** By config, the version that the watch must reach. Infinite after a write whose fate is unknown. */
  readonly #written = new Map<string, number>();
  #seen = 0;

  constructor(cluster: Cluster) {
    this.#kube = cluster.kube;
    this.watch = watch(cluster.informer(ReplicationControllers), (rc, gone) => {
      const configs = configsOf(rc);
      this.#seen = Math.max(this.#seen, versionOf(rc));
      this.#byConfig.file(keyOf(rc), rc, gone ? [] : configs);
      for (const config of configs) this.#changes.emit(formatKey(config));
      return configs;
    });
  }

  async read(config: ObjectKey): Promise<ReplicationController[]> {
    if (await this.#catchUp(formatKey(config))) return this.#byConfig.under(config);
    const items = await listControllers(this.#kube, config);
    this.#written.set(formatKey(config), Math.max(0, ...items.map(versionOf)));
    return items;
  }

  create(rc: ReplicationController): Promise<void> {
    return this.#track(rc, this.#kube.create(ReplicationControllers, rc));
  }

  update(rc: ReplicationController): Promise<void> {
    return this.#track(rc, this.#kube.replace(ReplicationControllers, rc));
  }

  delete(rc: ReplicationController): Promise<void> {
    const { uid, resourceVersion } = rc.metadata ?? {};
    return this.#kube.delete(ReplicationControllers, keyOf(rc), { preconditions: { uid, resourceVersion } });
  }

  async #track(rc: ReplicationController, write: Promise<ReplicationController>): Promise<void> {
    const config = formatKey(configOf(rc));
    try {
      this.#written.set(config, versionOf(await write));
    } catch (error) {
      const isRefused = hasReason(error, "Conflict", "AlreadyExists", "NotFound", "Forbidden", "Invalid");
      if (!isRefused) this.#written.set(config, Number.POSITIVE_INFINITY);
      throw error;
    }
  }

  async #catchUp(config: string): Promise<boolean> {
    const needed = this.#written.get(config) ?? 0;
    if (needed === Number.POSITIVE_INFINITY) return false;
    for (let signal: AbortSignal | undefined; this.#seen < needed; ) {
      signal ??= AbortSignal.timeout(CATCH_UP_MS);
      if (signal.aborted) return false;
      await once(this.#changes, config, { signal }).catch(() => undefined);
    }
    this.#written.delete(config);
    return true;
  }
}

/** A config's revisions, as the cluster has them now. */
export async function listRevisions(kube: KubeClient, config: DeploymentConfig): Promise<Revision[]> {
  return revisionsOf(config, await listControllers(kube, keyOf(config)));
}

/** The controllers that a config owns and whose label no longer names it, each without that owner. */
export function released(config: DeploymentConfig, controllers: ReplicationController[]): ReplicationController[] {
  const { uid, name, deletionTimestamp } = config.metadata ?? {};
  return controllers
    .filter((rc) => controllerOf(rc)?.uid === uid && configNameOf(rc) !== name && !deletionTimestamp)
    .map((rc) => {
      const ownerReferences = rc.metadata?.ownerReferences?.filter((owner) => owner.uid !== uid);
      return { ...rc, metadata: { ...rc.metadata, ownerReferences } };
    });
}

/** Of the controllers labelled with a config's name, its own and those without an owner, oldest first. */
export function revisionsOf(config: DeploymentConfig, controllers: ReplicationController[]): Revision[] {
  const { uid, name } = config.metadata ?? {};
  return controllers
    .filter((rc) => configNameOf(rc) === name)
    .filter((rc) => (controllerOf(rc)?.uid ?? uid) === uid && !rc.metadata?.deletionTimestamp)
    .map(readRevision)
    .filter(({ version }) => version > 0)
    .sort((a, b) => a.version - b.version);
}

async function listControllers(kube: KubeClient, { namespace, name }: ObjectKey): Promise<ReplicationController[]> {
  return (await kube.list(ReplicationControllers, { namespace, labelSelector: `${CONFIG_NAME}=${labelValue(name)}` }))
    .items;
}

function configOf(rc: ReplicationController): ObjectKey {
  return { namespace: rc.metadata?.namespace, name: configNameOf(rc) };
}

/** The config that a controller's label names, and the one that owns it. */
function configsOf(rc: ReplicationController): ObjectKey[] {
  const owner = controllerOf(rc);
  const names = new Set([configNameOf(rc), owner?.kind === DeploymentConfigs.kind ? owner.name : ""]);
  return [...names].filter(Boolean).map((name) => ({ namespace: rc.metadata?.namespace, name }));
}

/** The versions of one resource rise in the order in which a watch delivers them. */
function versionOf({ metadata }: ReplicationController): number {
  return Number(metadata?.resourceVersion);
}
