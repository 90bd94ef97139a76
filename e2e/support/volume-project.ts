import type {
  PersistentVolumeClaimSpec,
  PersistentVolumeSpec,
  PersistentVolumeStatus,
  SecurityContext,
} from "kubernetes-types/core/v1.js";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { PersistentVolumeClaims, PersistentVolumes, Pods } from "#core/kinds/kubernetes";
import type { ObjectKey } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { eventually } from "./eventually.ts";
import { type Site, uniqueName } from "./site.ts";
import { newProject, pushWebImage } from "./web-app.ts";

const SIZE = { storage: "1Gi" };
const accessModes = ["ReadWriteOnce"];

/** A project for claims, with an image of tools to use them with. */
export class VolumeProject {
  readonly name: string;
  readonly #site: Site;
  readonly #kube: KubeClient;
  readonly #image: string;

  private constructor(site: Site, kube: KubeClient, name: string, image: string) {
    this.#site = site;
    this.#kube = kube;
    this.name = name;
    this.#image = image;
  }

  static async create(site: Site): Promise<VolumeProject> {
    const name = await newProject(site, "volumes");
    const image = `${INTERNAL_REGISTRY}/${name}/tools@${await pushWebImage(site, `${name}/tools`, "")}`;
    return new VolumeProject(site, await site.kube(), name, image);
  }

  async volumeStatus(name: string): Promise<PersistentVolumeStatus | undefined> {
    return (await this.#kube.find(PersistentVolumes, { name }))?.status;
  }

  /** Makes a claim, and gives the name of the volume that it binds to. */
  async claim(name: string, more: PersistentVolumeClaimSpec = {}): Promise<string> {
    const metadata = { namespace: this.name, name };
    const spec = { accessModes, resources: { requests: SIZE }, ...more };
    await this.#kube.create(PersistentVolumeClaims, { metadata, spec });
    const read = () => this.#kube.get(PersistentVolumeClaims, metadata);
    await eventually(async () => (await read()).status?.phase).toBe("Bound");
    return (await read()).spec?.volumeName ?? "";
  }

  /** A bound volume with the policy Recycle, whose claim has its name. */
  async recyclable(source: PersistentVolumeSpec): Promise<string> {
    const name = uniqueName("recycled");
    const spec = { capacity: SIZE, accessModes, persistentVolumeReclaimPolicy: "Recycle", ...source };
    await this.#kube.create(PersistentVolumes, { metadata: { name }, spec });
    return this.claim(name, { storageClassName: "", volumeName: name });
  }

  /** Runs a script with the claim at /data, and gives its output. */
  async runWith(
    claimName: string,
    nodeName: string,
    script: string,
    securityContext?: SecurityContext,
  ): Promise<string> {
    const key = await this.startWith(claimName, nodeName, script, securityContext);
    await eventually(async () => (await this.#kube.get(Pods, key)).status?.phase).toMatch(/Succeeded|Failed/);
    const output = await this.#site.oc("logs", "-n", this.name, key.name);
    await this.#kube.delete(Pods, key);
    return output;
  }

  async startWith(
    claimName: string,
    nodeName: string,
    script: string,
    securityContext?: SecurityContext,
  ): Promise<ObjectKey> {
    const key = { namespace: this.name, name: uniqueName("writer") };
    const container = {
      name: "main",
      image: this.#image,
      command: ["sh", "-ec", script],
      volumeMounts: [{ name: "data", mountPath: "/data" }],
      securityContext,
    };
    const volumes = [{ name: "data", persistentVolumeClaim: { claimName } }];
    const spec = { nodeName, restartPolicy: "Never", containers: [container], volumes };
    await this.#kube.create(Pods, { metadata: key, spec });
    return key;
  }

  release(...claims: string[]): Promise<string> {
    return this.#site.oc("delete", "pvc", "-n", this.name, ...claims);
  }
}
