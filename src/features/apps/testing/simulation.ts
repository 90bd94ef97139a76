import { SECOND } from "#core/support/duration";
import type { ConfigCondition, ConfigSpec, DeploymentConfig } from "../config/schema.ts";
import type { Revision } from "../rollout/revision.ts";
import { revisionsOf } from "../rollout/revision-store.ts";
import type { RolloutAction, RolloutSituation } from "../rollout/situation.ts";
import { statusOf } from "../rollout/status.ts";
import { nextStep } from "../rollout/step.ts";
import { configWith, specWith, templateWith } from "./configs.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

/** One config and its controller in a simulated cluster, on a clock that the test moves. */
export class Simulation {
  readonly cluster = new SimulatedCluster();
  config: DeploymentConfig;
  inContactSince = 0;
  /** What the cluster answers when a pod is to be started or an image tagged, if it refuses. */
  refusal: string | undefined;
  /** Every action that was done. */
  readonly done: RolloutAction[] = [];
  /** Told of each, with the situation that called for it. */
  onAction: ((action: RolloutAction, situation: RolloutSituation) => void) | undefined;

  constructor(spec: Partial<ConfigSpec> = {}) {
    this.config = configWith(spec);
  }

  get situation(): RolloutSituation {
    const { controllers, pods, nodes, now } = this.cluster;
    const revisions = revisionsOf(this.config, [...controllers.values()]);
    const { config, inContactSince } = this;
    return { config, revisions, pods, nodes, now, inContactSince, podEvents: new Map() };
  }

  /** Such as "web-1 Complete 3": each revision with its phase and size. */
  get summary(): string[] {
    return this.situation.revisions.map(({ name, phase, replicas }) => `${name} ${phase} ${replicas}`);
  }

  get latest(): Revision {
    return this.situation.revisions.at(-1) as Revision;
  }

  get progressing(): ConfigCondition | undefined {
    return this.config.status?.conditions?.find(({ type }) => type === "Progressing");
  }

  edit(changes: Partial<ConfigSpec>): this {
    const metadata = { ...this.config.metadata, generation: (this.config.metadata?.generation ?? 0) + 1 };
    this.config = { ...this.config, metadata, spec: specWith({ ...this.config.spec, ...changes }) };
    return this;
  }

  deploy(image: string): this {
    return this.edit({ template: templateWith(image) });
  }

  /** Changes annotations of the latest revision, as `oc` does. */
  annotate(changes: Record<string, string | undefined>): this {
    const { rc } = this.latest;
    const annotations = { ...rc.metadata?.annotations, ...changes } as Record<string, string>;
    this.cluster.putController({ ...rc, metadata: { ...rc.metadata, annotations } });
    return this;
  }

  /** One pass of the controller, which is killed after `limit` actions. */
  step(limit = Number.POSITIVE_INFINITY): void {
    const { situation, refusal } = this;
    let { actions } = nextStep(situation);
    if (refusal && actions.some((action) => action.do === "startPod" || action.do === "tagImage")) {
      ({ actions } = nextStep({ ...situation, refusal }));
    }
    for (const action of actions.slice(0, limit)) {
      this.#perform(action);
      this.onAction?.(action, situation);
    }
    if (actions.length === 0) this.config = { ...this.config, status: statusOf(situation, []) };
  }

  /** Lets everything run, four rounds to a second. */
  run(seconds: number, afterEach: () => void = () => undefined): this {
    const parts = [() => this.step(), () => this.cluster.runControllerManager(), () => this.cluster.runKubelet()];
    for (let round = 0; round < seconds * 4; round++) {
      this.cluster.now += SECOND / 4;
      for (const part of parts) {
        part();
        afterEach();
      }
    }
    return this;
  }

  #perform(action: RolloutAction): void {
    const { cluster, config } = this;
    this.done.push(action);
    if (action.do === "createRevision" || action.do === "updateRevision") cluster.putController(action.rc);
    if (action.do === "deleteRevision") cluster.controllers.delete(action.rc.metadata?.name);
    if (action.do === "startPod") cluster.addPod(action.pod);
    if (action.do === "deletePod") cluster.deletePod(action.pod.metadata?.name);
    if (action.do === "stopSidecars") Object.assign(action.pod.spec ?? {}, { activeDeadlineSeconds: 1 });
    if (action.do === "raiseVersion") {
      this.config = { ...config, status: { ...config.status, latestVersion: action.to, details: action.details } };
    }
  }
}
