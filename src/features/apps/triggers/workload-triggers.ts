import type { Event } from "kubernetes-types/core/v1.js";
import { isProject } from "#core/images/projects";
import { streamKey } from "#core/images/streams";
import { isFromStream, triggersOf, type WorkloadTrigger } from "#core/images/workload-triggers";
import { Events, Namespaces } from "#core/kinds/kubernetes";
import { apiVersionOf, keyOf, type ObjectKey, pathOf, type ResourceType } from "#core/kinds/objects";
import {
  podSpecOf,
  TRIGGERABLE_KINDS,
  TRIGGERS_ANNOTATION,
  WORKLOAD_TYPES,
  type Workload,
} from "#core/kinds/workloads";
import type { Cluster } from "#core/kube/cluster";
import { messageOf } from "#core/support/errors";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { streamFollowers } from "#runtime/controller/stream-followers";
import type { TriggerResolution } from "./images.ts";
import { askAgainInMs, problemsOf, resolveTrigger } from "./resolve.ts";

const WARNINGS: (string | undefined)[] = ["TagNotFound", "TagDeleted", "PullDenied", "InvalidTrigger"];

/** Keeps the images of Kubernetes' workloads in projects at what the triggers in their annotation resolve to. */
export function startWorkloadTriggers(context: LeaderContext, cluster: Cluster): void {
  for (const type of WORKLOAD_TYPES) if (TRIGGERABLE_KINDS.includes(type.kind)) startTriggersOf(context, cluster, type);
}

function startTriggersOf(context: LeaderContext, cluster: Cluster, type: ResourceType<Workload>): void {
  const trim = (workload: Workload) => (workload.metadata?.annotations?.[TRIGGERS_ANNOTATION] ? workload : undefined);
  const workloads = cluster.informer(type, { trim });
  const namespaces = cluster.informer(Namespaces);
  const followers = streamFollowers(context);
  const warnings = cluster.informer(Events, { fieldSelector: "source=berth,type=Warning", trim: triggerWarningsOnly });
  const inNamespace = watch(namespaces, (namespace) => workloads.list(keyOf(namespace).name).map(keyOf));
  const ofWarning = watch(
    warnings,
    ({ involvedObject: { kind, namespace, name = "" } }) => kind === type.kind && { namespace, name },
  );
  startController(context, {
    name: `${type.plural}-triggers`,
    watches: [watch(workloads), inNamespace, ofWarning, followers.watch],
    reconcile,
  });

  async function reconcile(key: ObjectKey): Promise<{ againInMs?: number } | undefined> {
    const workload = workloads.get(key);
    followers.follow(key, []);
    if (!workload || !isProject(namespaces.get({ name: key.namespace ?? "" }))) return undefined;
    let triggers: WorkloadTrigger[];
    try {
      triggers = triggersOf(workload).filter(({ paused }) => !paused);
    } catch (error) {
      const message = `${TRIGGERS_ANNOTATION}: ${messageOf(error)}`;
      await reportWarnings(workload, [{ reason: "InvalidTrigger", message }]);
      return undefined;
    }
    const streams = triggers.map(({ source }) => streamKey(source));
    followers.follow(key, streams);

    const resolutions = await Promise.all(triggers.map((trigger) => resolve(workload, trigger)));
    const changes = triggers.flatMap(({ container, pointer }, index) => {
      const image = resolutions[index]?.image;
      return image && image !== container.image ? { op: "add", path: pointer, value: image } : [];
    });
    if (changes.length > 0) {
      // Sending the version makes the patch a Conflict if the containers have moved since they were read.
      const unchanged = { op: "replace", path: "/metadata/resourceVersion", value: workload.metadata?.resourceVersion };
      const options = { body: [unchanged, ...changes], contentType: "application/json-patch+json" };
      await cluster.kube.request("PATCH", pathOf(type, key), options);
    }
    const problems = problemsOf(resolutions);
    await reportWarnings(workload, problems);
    return { againInMs: askAgainInMs(problems) };
  }

  function resolve(workload: Workload, { source, container: { image } }: WorkloadTrigger): Promise<TriggerResolution> {
    return resolveTrigger(context, source, {
      namespace: workload.metadata?.namespace ?? "",
      podSpec: podSpecOf(workload),
      lastImage: isFromStream(image, source) ? image : undefined,
    });
  }

  /**
   * These kinds have no condition to hold a problem, so it is an Event, which `berth why` reads. That is recorded again
   * when it expires, and deleted when the problem is over.
   */
  async function reportWarnings(workload: Workload, problems: { reason: string; message: string }[]): Promise<void> {
    const { namespace, uid } = workload.metadata ?? {};
    const wanted = new Map(problems.map(({ reason, message }) => [message, reason]));
    for (const event of warnings.list(namespace).filter(({ involvedObject }) => involvedObject.uid === uid)) {
      if (!wanted.delete(event.message ?? "")) await cluster.kube.delete(Events, keyOf(event));
    }
    const about = { ...workload, apiVersion: apiVersionOf(type), kind: type.kind };
    for (const [message, reason] of wanted) await cluster.event(about, "Warning", reason, message);
  }
}

function triggerWarningsOnly(event: Event): Event | undefined {
  return WARNINGS.includes(event.reason) ? event : undefined;
}
