import type { ContainerState, Node, Pod, ReplicationController } from "kubernetes-types/core/v1.js";
import { isReady } from "#core/kinds/pod-status";
import { SECOND, timestamp } from "#core/support/duration";
import { REVISION_NAME } from "../rollout/names.ts";
import { hasEnded, isShuttingDown, isTask, tasksIn } from "../rollout/pods.ts";

/**
 * As much of Kubernetes as a rollout can see, in parts that a test runs in any order. Pods of the images in
 * `brokenImages` start but never become ready.
 */
export class SimulatedCluster {
  now = Date.parse("2030-01-01T00:00:00Z");
  nodeIsReady = true;
  /** The state of a container that is injected into every task, if one is. */
  sidecar: ContainerState | undefined;
  readonly brokenImages = new Set(["broken"]);
  readonly controllers = new Map<string | undefined, ReplicationController>();
  pods: Pod[] = [];
  /** The name of each task pod, for every time that it ran to its end. */
  readonly taskRuns: string[] = [];
  #serial = 0;

  get nodes(): Node[] {
    const conditions = [{ type: "Ready", status: this.nodeIsReady ? "True" : "Unknown" }];
    return [{ metadata: { name: "node" }, status: { conditions } }];
  }

  /** The application's pods that are not shutting down. */
  get activePods(): Pod[] {
    return this.pods.filter((pod) => !isTask(pod) && !hasEnded(pod) && !isShuttingDown(pod));
  }

  putController(rc: ReplicationController): void {
    const before = this.controllers.get(rc.metadata?.name);
    const generation = (before?.metadata?.generation ?? 0) + Number(before?.spec?.replicas !== rc.spec?.replicas);
    const metadata = { uid: `uid-${++this.#serial}`, ...rc.metadata, generation };
    this.controllers.set(metadata.name, JSON.parse(JSON.stringify({ ...rc, metadata, status: before?.status })));
  }

  addPod(pod: Pod): void {
    const metadata = { ...pod.metadata, uid: `uid-${++this.#serial}`, creationTimestamp: timestamp(this.now) };
    this.pods.push(structuredClone({ status: { phase: "Pending" }, ...pod, metadata }));
  }

  deletePod(name: string | undefined): void {
    const pod = this.pods.find(({ metadata }) => metadata?.name === name);
    if (!pod) return;
    const deletionTimestamp = timestamp(this.now + SECOND);
    if (pod.spec?.nodeName && !hasEnded(pod)) pod.metadata = { deletionTimestamp, ...pod.metadata };
    else this.pods = this.pods.filter((other) => other !== pod);
  }

  /** Like the real one, it reports the pods that it found, before it acts. */
  runControllerManager(): void {
    for (const [name, rc] of this.controllers) {
      const own = this.activePods.filter(({ metadata }) => metadata?.annotations?.[REVISION_NAME] === name);
      const ready = own.filter(isReady).length;
      const observedGeneration = rc.metadata?.generation;
      const status = { observedGeneration, replicas: own.length, readyReplicas: ready, availableReplicas: ready };
      if (JSON.stringify(status) !== JSON.stringify(rc.status)) this.controllers.set(name, { ...rc, status });

      const { replicas = 0, template } = rc.spec ?? {};
      const readyFirst = own.sort((a, b) => Number(isReady(b)) - Number(isReady(a)));
      for (const surplus of readyFirst.slice(replicas)) this.deletePod(surplus.metadata?.name);
      for (let count = own.length; count < replicas; count++) {
        this.addPod({ spec: template?.spec, metadata: { ...template?.metadata, name: `${name}-${this.#serial}` } });
      }
    }
  }

  /** Takes pods one state further: all of them, or the one that `pick` chooses. */
  runKubelet(pick?: number): void {
    if (!this.nodeIsReady) return;
    const live = this.pods.filter((pod) => !hasEnded(pod));
    for (const pod of live.filter((_, index) => pick === undefined || index === pick % live.length)) {
      const { image = "", command = [] } = pod.spec?.containers[0] ?? {};
      if (isShuttingDown(pod)) this.pods = this.pods.filter((other) => other !== pod);
      else if (pod.spec?.activeDeadlineSeconds) pod.status = { ...pod.status, phase: "Failed" };
      else if (isTask(pod) && tasksIn([pod]).some(hasEnded)) continue;
      else if (!pod.status?.containerStatuses) this.#enter(pod, "Running", { running: {} });
      else if (!isTask(pod)) this.#enter(pod, "Running", { running: {} }, !this.brokenImages.has(image));
      else if (command[0] !== "sleep") this.#finishTask(pod, command[0] === "false" ? 1 : 0);
    }
  }

  #finishTask(pod: Pod, exitCode: number): void {
    this.taskRuns.push(pod.metadata?.name ?? "");
    const restarts = exitCode !== 0 && pod.spec?.restartPolicy === "OnFailure";
    this.#enter(pod, restarts ? "Running" : exitCode === 0 ? "Succeeded" : "Failed", { terminated: { exitCode } });
  }

  #enter(pod: Pod, phase: string, state: ContainerState, ready = false): void {
    const { name = "", image = "" } = pod.spec?.containers[0] ?? {};
    if (pod.spec) pod.spec.nodeName = "node";
    const own = { name, image, imageID: image, restartCount: 0, ready, state };
    const sidecar = isTask(pod) && this.sidecar && { ...own, name: "agent", state: this.sidecar };
    const status = {
      phase: sidecar ? (sidecar.state.waiting ? "Pending" : "Running") : phase,
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
      containerStatuses: sidecar ? [sidecar, own] : [own],
    };
    Object.assign(pod, { status });
  }
}
