import type { Container, Pod, PodSpec, PodTemplateSpec } from "kubernetes-types/core/v1.js";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Events, Namespaces, Pods, ReplicationControllers } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import type { ProgramResult } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import {
  APPS_V1,
  type ConfigCondition,
  type ConfigSpec,
  type DeploymentConfig,
  DeploymentConfigs,
  type Hook,
} from "#features/apps/config/schema";
import { CONFIG_NAME } from "#features/apps/rollout/names";
import { type Revision, readRevision } from "#features/apps/rollout/revision";
import type { Site } from "./site.ts";
import { newProject, pushWebImage } from "./web-app.ts";

const LONG_WAIT = { timeoutMs: 150_000, intervalMs: 200 };

/** A project with one web image, `web:latest`, for a DeploymentConfig named `web`. */
export class WebProject {
  readonly site: Site;
  readonly kube: KubeClient;
  readonly name: string;
  /** The name by which pods pull the first image. */
  image = "";

  private constructor(site: Site, kube: KubeClient, name: string) {
    this.site = site;
    this.kube = kube;
    this.name = name;
  }

  static async create(site: Site, prefix: string): Promise<WebProject> {
    const project = new WebProject(site, await site.kube(), await newProject(site, prefix));
    project.image = await project.push("latest", "v1");
    return project;
  }

  /** Removes the project even if another of the same test still uses its images. */
  async remove(): Promise<void> {
    const forced = { metadata: { annotations: { "berth.dev/force-delete": "true" } } };
    await this.kube.patch(Namespaces, { name: this.name }, forced);
    await this.kube.delete(Namespaces, { name: this.name });
  }

  /** Pushes an image that answers with `text` to `web:TAG`, and gives the name by which pods pull it. */
  async push(tag: string, text: string): Promise<string> {
    return `${INTERNAL_REGISTRY}/${this.name}/web@${await pushWebImage(this.site, `${this.name}/web:${tag}`, text)}`;
  }

  oc(...args: string[]): Promise<string> {
    return this.site.oc("-n", this.name, ...args);
  }

  /** Runs `oc` whatever its exit code, with `object` as its standard input. */
  try(args: string[], object?: object): Promise<ProgramResult> {
    return this.site.run("oc", ["-n", this.name, ...args], { input: object && JSON.stringify(object) });
  }

  async apply(object: object): Promise<void> {
    await this.site.must("oc", ["-n", this.name, "apply", "-f", "-"], { input: JSON.stringify(object) });
  }

  template(container: Partial<Container> = {}, pod: Partial<PodSpec> = {}): PodTemplateSpec {
    const containers = [{ name: "web", image: this.image, ...container }];
    return { metadata: { labels: { app: "web" } }, spec: { terminationGracePeriodSeconds: 1, ...pod, containers } };
  }

  manifest(spec: Partial<ConfigSpec> = {}): DeploymentConfig {
    const defaults = { replicas: 1, template: this.template() };
    return { apiVersion: APPS_V1, kind: "DeploymentConfig", metadata: { name: "web" }, spec: { ...defaults, ...spec } };
  }

  /** Applies the config, and waits until `oc rollout status` succeeds. */
  async deploy(spec: Partial<ConfigSpec> = {}): Promise<string> {
    await this.apply(this.manifest(spec));
    return this.rolledOut();
  }

  /** The name of the revision whose success `oc rollout status` waits for. */
  async rolledOut(): Promise<string> {
    const output = await this.oc("rollout", "status", "dc/web", "--timeout=150s");
    return /"(web-\d+)" successfully rolled out$/.exec(output)?.[1] ?? output;
  }

  /** The log of the latest rollout, without the waits for a slow node, which a busy machine adds anywhere. */
  async rolloutLog(...flags: string[]): Promise<string> {
    return (await this.oc("logs", ...flags, "dc/web")).replaceAll(/\n--> web-\d+ is waiting, .*/g, "");
  }

  config(): Promise<DeploymentConfig> {
    return this.kube.get(DeploymentConfigs, { namespace: this.name, name: "web" });
  }

  async revisions(): Promise<Revision[]> {
    const { items } = await this.kube.list(ReplicationControllers, {
      namespace: this.name,
      labelSelector: CONFIG_NAME,
    });
    return items.map(readRevision).sort((a, b) => a.version - b.version);
  }

  async pods(): Promise<Pod[]> {
    return (await this.kube.list(Pods, { namespace: this.name })).items;
  }

  /** Waits until the revisions are these, each given as its name, its phase and its available pods: "web-1 Complete 2". */
  async awaitRevisions(...wanted: string[]): Promise<void> {
    const matches = async () => {
      const found = (await this.revisions()).map(({ name, phase, available }) => `${name} ${phase} ${available}`);
      if (found.join() !== wanted.join()) throw new Error(`they are ${found.join(", ")}`);
      return true;
    };
    await waitFor(`the revisions of ${this.name} to be ${wanted.join(", ")}`, matches, LONG_WAIT);
  }

  awaitCondition(reason: string): Promise<ConfigCondition> {
    const find = async () => {
      const { conditions = [] } = (await this.config()).status ?? {};
      const found = conditions.find((condition) => condition.reason === reason);
      if (!found) throw new Error(JSON.stringify(conditions));
      return found;
    };
    return waitFor(`a condition of ${this.name} with the reason ${reason}`, find, LONG_WAIT);
  }

  /** The messages of the project's Events with this reason. */
  async events(reason: string): Promise<string[]> {
    const { items } = await this.kube.list(Events, { namespace: this.name, fieldSelector: `reason=${reason}` });
    return items.map(({ message = "" }) => message);
  }

  awaitEvent(reason: string): Promise<string> {
    return waitFor(`the event ${reason} in ${this.name}`, async () => (await this.events(reason))[0], LONG_WAIT);
  }
}

export function shellHook(script: string, failurePolicy: Hook["failurePolicy"] = "Abort"): Hook {
  return { failurePolicy, execNewPod: { command: ["sh", "-c", script] } };
}

/** A change of the template that needs no new image. */
export function release(version: number): Partial<Container> {
  return { env: [{ name: "RELEASE", value: String(version) }] };
}
