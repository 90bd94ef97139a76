import type { Event, Pod } from "kubernetes-types/core/v1.js";
import { isProject, PLATFORM_PROJECT } from "#core/images/projects";
import { formatReference, tryParseReference } from "#core/images/reference";
import { Events, Namespaces, Pods } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf, type ObjectKey, type ResourceType } from "#core/kinds/objects";
import { containersOf } from "#core/kinds/pod-spec";
import { hasReason, ignore } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { identityOnly } from "#core/kube/informer";
import { forEachConcurrently } from "#core/support/concurrency";
import { SECOND, timestamp } from "#core/support/duration";
import { messageOf } from "#core/support/errors";
import { periodically } from "#core/support/periodic";
import { pauseUnlessAborted, waitForSuccess } from "#core/support/wait";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { Lookups } from "#services/registry/lookups";
import { projectUidOf } from "#services/streams/repositories";
import { ANNOTATIONS } from "../rollout/names.ts";
import { lacksPods, POD_OWNERS, respelled, stalledPulls } from "./stalled.ts";

const BERTH_DID_NOT_ANSWER = /failed calling webhook "[^"]+\.berth\.dev"/;
const PROBE_EVERY_MS = SECOND / 2;
const LEAST_INTERVAL_MS = 2 * SECOND;
/** A process that was suspended for longer than this has had an outage. */
const LONGEST_PAUSE_MS = 5 * SECOND;
const CONCURRENCY = 8;

/**
 * Ends the back-offs that an outage of Berth leaves behind. Kubernetes waits twice as long after each refused pod, up
 * to 17 minutes, and a kubelet after each failed pull, up to 5.
 */
export function startOutageRecovery(context: LeaderContext, cluster: Cluster): void {
  const { kube } = cluster;
  const namespaces = cluster.informer(Namespaces);
  const trim = (event: Event) => (BERTH_DID_NOT_ANSWER.test(event.message ?? "") ? identityOnly(event) : undefined);
  const refusals = cluster.informer(Events, { fieldSelector: "reason=FailedCreate", trim });
  /** The namespaces that the next pass lists, where undefined means all. A user's Event can name only its own. */
  const due = new Set<string | undefined>();
  function markDue(namespace?: string): ObjectKey {
    due.add(namespace);
    return { name: "all" };
  }
  const watches = [watch(refusals, (event, gone) => !gone && markDue(keyOf(event).namespace)), () => namespaces.synced];
  const queue = startController(context, { name: "outage-recovery", watches, reconcile });

  let awakeAt = Number.NEGATIVE_INFINITY;
  void periodically(context, "noticing an outage", SECOND, async () => {
    if (Date.now() - awakeAt > LONGEST_PAUSE_MS) queue.add(markDue());
    awakeAt = Date.now();
  });

  async function reconcile(): Promise<undefined> {
    await waitForSuccess("pods to be admitted", tryAdmission, { intervalMs: PROBE_EVERY_MS, signal: context.signal });
    const scopes = due.has(undefined) ? [undefined] : [...due];
    due.clear();
    try {
      await forEachConcurrently(scopes, CONCURRENCY, recover);
    } catch (error) {
      for (const namespace of scopes) due.add(namespace);
      throw error;
    }
    await pauseUnlessAborted(LEAST_INTERVAL_MS, context.signal);
  }

  async function recover(namespace: string | undefined): Promise<void> {
    const nudges = POD_OWNERS.map((type) =>
      forEachInProjects(type, namespace, (owner) => lacksPods(type, owner) && nudge(type, owner)),
    );
    await Promise.all([...nudges, forEachInProjects(Pods, namespace, pullAgain)]);
  }

  /** The API server may reach this server only seconds after its start. A retry before then lengthens the back-off. */
  async function tryAdmission(): Promise<void> {
    const metadata = { namespace: PLATFORM_PROJECT, generateName: "dry-run-" };
    const spec = { containers: [{ name: "none", image: "placeholder.invalid/none" }] };
    await kube.create(Pods, { metadata, spec }, { dryRun: "All" }).catch((error: unknown) => {
      if (BERTH_DID_NOT_ANSWER.test(messageOf(error))) throw error;
    });
  }

  /** A refusal by a policy of the cluster leaves that object to its back-off. */
  async function forEachInProjects<T extends KubeObject>(
    type: ResourceType<T>,
    namespace: string | undefined,
    help: (object: T) => unknown,
  ): Promise<void> {
    for await (const { items } of kube.pages(type, { namespace })) {
      const inProjects = items.filter(({ metadata }) => isProject(namespaces.get({ name: metadata?.namespace ?? "" })));
      await forEachConcurrently(inProjects, CONCURRENCY, async (object) => {
        try {
          await help(object);
        } catch (error) {
          if (!hasReason(error, "Forbidden", "Invalid", "BadRequest")) throw error;
          context.log.warn(keyOf(object), `cannot have a ${type.kind} tried again: ${messageOf(error)}`);
        }
      });
    }
  }

  /** Kubernetes' controllers try again at once after any write. */
  function nudge(type: ResourceType, owner: KubeObject): Promise<unknown> {
    const annotations = { [ANNOTATIONS.nudgedAt]: timestamp() };
    return kube.patch(type, keyOf(owner), { metadata: { annotations } }).catch(ignore("NotFound"));
  }

  /** A kubelet backs off by the image's name. Deleting the pod would lose its files, and count against a Job. */
  async function pullAgain(pod: Pod): Promise<void> {
    const stalled = stalledPulls(pod, Date.now());
    let isChanged = false;
    for (const container of containersOf(pod).filter(({ name }) => stalled.includes(name))) {
      const image = await otherNameOf(container.image ?? "");
      if (!image) continue;
      container.image = image;
      isChanged = true;
    }
    const annotations = { ...pod.metadata?.annotations, [ANNOTATIONS.nudgedAt]: timestamp() };
    const changed = { ...pod, metadata: { ...pod.metadata, annotations } };
    if (isChanged) await kube.replace(Pods, changed).catch(ignore("NotFound"));
  }

  /** Undefined unless Berth's registry has the image. */
  async function otherNameOf(image: string): Promise<string | undefined> {
    const reference = tryParseReference(image);
    const local = reference && context.names.localize(reference);
    if (!local) return undefined;
    const key = { ...local, projectUid: await projectUidOf(context, local.project) };
    const found = await Lookups.of(context.store).image(key, local.digest ?? local.tag ?? "");
    return found && formatReference(respelled(reference, found.digest));
  }
}
