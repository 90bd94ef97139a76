import { isDeepStrictEqual } from "node:util";
import type { Pod, Secret } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { parseReference } from "#core/images/reference";
import { Namespaces, Pods } from "#core/kinds/kubernetes";
import { controllerOf, keyOf, type ObjectKey } from "#core/kinds/objects";
import { accountNameOf } from "#core/kinds/pod-spec";
import type { Cluster } from "#core/kube/cluster";
import { pullSecretName } from "#core/kube/pull-secret-name";
import { findSecrets } from "#core/kube/secrets";
import type { WorkQueue } from "#core/kube/work-queue";
import { readSetting, writeSetting } from "#core/store/settings";
import type { Db } from "#core/store/tables";
import { SECOND } from "#core/support/duration";
import { unlessAborted, withTimeout } from "#core/support/wait";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import { hasLoginFor, listCachedImages } from "./cached-images.ts";
import {
  type PullHistory,
  pullHistories,
  pullsNeedlessly,
  type RepositoryUse,
  usesOf,
  waitsForCache,
  withoutDeleted,
  withUse,
} from "./pull-history.ts";

/** All that is kept of a pod. */
type PodUses = Pod & { uses?: RepositoryUse[]; secrets?: string[] };

/** Short, since another pod may be filling the cache meanwhile. */
const LOGIN_TIMEOUT_MS = 2 * SECOND;

/** Records who uses the repositories of other registries, where the kubelets cannot be told to. */
export function startPullHistory(context: LeaderContext, cluster: Cluster, outside: OutsideRegistries): void {
  const { store, names } = context;
  const namespaces = cluster.informer(Namespaces);
  const pods = cluster.informer<PodUses>(Pods, { trim: (pod) => trim(pod, names.all) });
  let queue: WorkQueue | undefined;

  // Earlier pulls are recorded first, since pods are checked against them. That is a controller so that it is retried.
  const watches = [() => namespaces.synced];
  startController(context, { name: "earlier-pulls", watches, reconcile: begin }).add({ name: "nodes" });

  async function begin(): Promise<undefined> {
    await recordEarlierPulls();
    const users = watch(pods, (pod, gone) => !gone && Boolean(pod.uses?.length) && keyOf(pod));
    queue = startController(context, { name: "pull-history", watches: [users], reconcile });
  }

  async function recordEarlierPulls(): Promise<void> {
    if (await readSetting(store.db, "pull-history-since")) return;
    const cached = await listCachedImages(cluster.kube, names.all);
    const uidsOf = (all: (string | undefined)[]) =>
      [...new Set(all)].flatMap((name = "") => namespaces.get({ name })?.metadata?.uid ?? []);
    await store.write(async (tx) => {
      for (const { name, logins, users } of cached) {
        const entitled = users.filter((user) => logins.length === 0 || user.logins.length > 0);
        await pullHistories.put(tx, {
          metadata: { name },
          withLogin: uidsOf(logins.map(({ metadata }) => metadata?.namespace)),
          ran: uidsOf(entitled.map(({ namespace }) => namespace)),
        });
      }
      await writeSetting(tx.db, "pull-history-since", String(tx.now));
    });
  }

  async function reconcile(key: ObjectKey): Promise<{ againInMs: number } | undefined> {
    const pod = pods.get(key);
    if (!pod) return;
    const namespace = namespaces.get({ name: key.namespace ?? "" });
    const uid = namespace?.metadata?.uid;
    if (!uid) return { againInMs: SECOND / 10 };

    const secrets = await findSecrets(cluster.kube, key.namespace ?? "", pod.secrets ?? []);
    let why: string | undefined;
    for (const use of pod.uses ?? []) {
      const hasLogin = secrets.some((secret) => hasLoginFor(use.repository, secret));
      const history = await record(uid, use, hasLogin);
      const isOver = ["Succeeded", "Failed"].includes(pod.status?.phase ?? "");
      if (!isOver && (await waitsForCache(history, uid, use, async () => hasLogin && isLetIn(use, secrets))))
        why = `nodes may now cache private images of ${use.repository}, which this project must pull itself`;
      if (controllerOf(pod) && pullsNeedlessly(history, uid, use))
        why = `it cannot pull from ${use.repository}, and this project's new pods may use a node's copy`;
    }
    if (why && isProject(namespace) && !pod.metadata?.deletionTimestamp) await replace(pod, why);
    return undefined;
  }

  function isLetIn({ image }: RepositoryUse, secrets: Secret[]): Promise<boolean> {
    const reference = parseReference(image);
    const ask = (signal: AbortSignal) =>
      outside.visitAsPod(reference, secrets, signal, (client, repository) =>
        client.hasManifest(repository, reference.digest ?? reference.tag ?? "latest"),
      );
    return withTimeout(context.signal, LOGIN_TIMEOUT_MS, (signal) => unlessAborted(ask(signal), signal)).catch(
      () => false,
    );
  }

  async function record(uid: string, use: RepositoryUse, hasLogin: boolean): Promise<PullHistory> {
    const known = await historyOf(store.db, use.repository);
    if (isDeepStrictEqual(withUse(known, uid, use, hasLogin), known)) return known;
    const history = await store.write(async (tx) => {
      const live = new Set(namespaces.list().map(({ metadata }) => metadata?.uid));
      const latest = await historyOf(tx.db, use.repository);
      return pullHistories.put(tx, withoutDeleted(withUse(latest, uid, use, hasLogin), live));
    });
    if (hasLogin && !known.withLogin.includes(uid)) {
      const affected = pods.list().filter(({ uses }) => uses?.some((one) => one.repository === use.repository));
      for (const pod of affected) queue?.add(keyOf(pod));
    }
    return history;
  }

  /** A pod's pull policy cannot change, but its successor's is set at admission. */
  async function replace(pod: Pod, why: string): Promise<void> {
    const { uid, resourceVersion } = pod.metadata ?? {};
    await cluster.kube.delete(Pods, keyOf(pod), { preconditions: { uid, resourceVersion } });
    const message = `Deleted, since its pull policy cannot change: ${why}.`;
    await cluster.event({ apiVersion: "v1", kind: "Pod", ...pod }, "Warning", "PullPolicyOutdated", message);
  }
}

async function historyOf(db: Db, name: string): Promise<PullHistory> {
  return (await pullHistories.get(db, { name })) ?? { metadata: { name }, withLogin: [], ran: [] };
}

function trim(pod: Pod, ownNames: readonly string[]): PodUses {
  const { namespace, name, uid, resourceVersion, deletionTimestamp, ownerReferences } = pod.metadata ?? {};
  const forBerth = pullSecretName({ namespace, name: accountNameOf(pod.spec) });
  return {
    metadata: { namespace, name, uid, resourceVersion, deletionTimestamp, ownerReferences },
    status: { phase: pod.status?.phase },
    uses: usesOf(pod, ownNames),
    secrets: pod.spec?.imagePullSecrets?.flatMap(({ name }) => (name && name !== forBerth ? name : [])),
  };
}
