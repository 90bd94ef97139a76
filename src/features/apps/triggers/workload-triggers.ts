import { isProject } from "#core/images/projects";
import { streamKey } from "#core/images/streams";
import { Namespaces } from "#core/kinds/kubernetes";
import { apiVersionOf, formatKey, keyOf, type ObjectKey, pathOf, type ResourceType } from "#core/kinds/objects";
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
import { isFromStream, triggersOf, type WorkloadTrigger } from "./annotation.ts";
import type { TriggerResolution } from "./images.ts";
import { askAgainInMs, problemsOf, resolveTrigger } from "./resolve.ts";

/** Keeps the images of Kubernetes' workloads in projects at what the triggers in their annotation resolve to. */
export function startWorkloadTriggers(context: LeaderContext, cluster: Cluster): void {
  for (const type of WORKLOAD_TYPES) if (TRIGGERABLE_KINDS.includes(type.kind)) startTriggersOf(context, cluster, type);
}

function startTriggersOf(context: LeaderContext, cluster: Cluster, type: ResourceType<Workload>): void {
  const trim = (workload: Workload) => (workload.metadata?.annotations?.[TRIGGERS_ANNOTATION] ? workload : undefined);
  const workloads = cluster.informer(type, { trim });
  const namespaces = cluster.informer(Namespaces);
  const followers = streamFollowers(context);
  /** These kinds have no condition to hold a problem, so it becomes an Event: once, until it changes. */
  const lastWarnings = new Map<string, string>();
  const inNamespace = watch(namespaces, (namespace) => workloads.list(keyOf(namespace).name).map(keyOf));
  const own = watch(workloads, (workload, gone) => {
    if (gone) lastWarnings.delete(formatKey(keyOf(workload)));
    return keyOf(workload);
  });
  startController(context, {
    name: `${type.plural}-triggers`,
    watches: [own, inNamespace, followers.watch],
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

  async function reportWarnings(workload: Workload, warnings: { reason: string; message: string }[]): Promise<void> {
    const [id, summary] = [formatKey(keyOf(workload)), JSON.stringify(warnings)];
    if (lastWarnings.get(id) === summary) return;
    lastWarnings.set(id, summary);
    const about = { ...workload, apiVersion: apiVersionOf(type), kind: type.kind };
    for (const { reason, message } of warnings) await cluster.event(about, "Warning", reason, message);
  }
}
