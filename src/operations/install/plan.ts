import { parseReference } from "#core/images/reference";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { ConfigMaps, Secrets } from "#core/kinds/kubernetes";
import type { KubeClient } from "#core/kube/client";
import { type Failure, UsageError } from "#core/support/errors";
import { ownRegistryNames } from "#operations/platform/containerd-hosts";
import type { Certificate } from "#runtime/config/certificates";
import { type Config, loadConfig } from "#runtime/config/config";
import { type ConfigBundle, unpackConfig } from "./config-bundle.ts";
import { Names } from "./names.ts";

/** The flags of an installation. It remembers them, so that an upgrade need name only what changes. */
export interface Choices {
  image: string;
  /** Set when the image is known to run on one architecture only. */
  architecture?: string;
  pullSecret?: string;
  replicas: number;
  storageClass?: string;
  storageSize: string;
  serviceType: "NodePort" | "LoadBalancer";
  nodePort: number;
  registryHost?: string;
  /** The nodes' folder for containerd's `hosts.toml` files. With none, nodes find the registry by themselves. */
  hostsDir?: string;
  /** Of the server and the router. */
  logLevel?: string;
}

/** What one run of the installer was given. */
export interface Wishes {
  choices: Partial<Choices>;
  bundle?: ConfigBundle;
  certificate?: Certificate;
}

/** All that the manifests follow from. */
export interface Plan extends Wishes {
  choices: Choices;
  config: Config;
  /** Otherwise a claim that exists stays as it is: its owner may have grown it, or made it to restore a backup. */
  changesClaim?: boolean;
}

export const CHOICES_KEY = "choices.json";
const DEFAULTS = { replicas: 1, storageSize: "50Gi", serviceType: "NodePort", nodePort: 30_500 } as const;
const DEFAULT_HOSTS_DIR = "/etc/containerd/certs.d";

/** The plan of the installation that a cluster has, or had until it was removed with its data kept. */
export async function readPlan(kube: KubeClient): Promise<Plan | undefined> {
  const [record, secret] = await Promise.all([kube.find(ConfigMaps, Names.choices), kube.find(Secrets, Names.config)]);
  const choices = record?.data?.[CHOICES_KEY];
  if (!choices) return undefined;
  return { choices: JSON.parse(choices), bundle: secret?.data, config: await configOf(secret?.data) };
}

/** It throws if the result could not work, or would lose something. */
export async function makePlan(wishes: Wishes, earlier?: Plan): Promise<Plan> {
  const given = Object.fromEntries(Object.entries(wishes.choices).filter(([, value]) => value !== undefined));
  const { image, ...rest }: Omit<Choices, "image"> & Partial<Choices> = { ...DEFAULTS, ...earlier?.choices, ...given };
  if (!image) throw new UsageError("name Berth's image with --image, or have it made with --push-image");
  const choices: Choices = {
    image,
    ...rest,
    architecture: wishes.choices.image ? wishes.choices.architecture : rest.architecture,
    // Once nodes have been set up they go on being so, since workloads may still use the built-in names.
    hostsDir: rest.hostsDir ?? (rest.registryHost ? undefined : DEFAULT_HOSTS_DIR),
  };
  const bundle = wishes.bundle ?? earlier?.bundle;
  const changesClaim = "storageClass" in given || "storageSize" in given;
  const plan = { ...wishes, choices, changesClaim, bundle, config: await configOf(bundle) };
  checkPlan(plan);
  return plan;
}

function configOf(bundle: ConfigBundle | undefined): Promise<Config> | Config {
  return bundle ? unpackConfig(bundle) : loadConfig(undefined);
}

function checkPlan({ choices, config, certificate }: Plan): void {
  const { image, replicas, registryHost } = choices;
  const ownNames = ownRegistryNames([...config.registry.aliases, ...(registryHost ? [registryHost] : [])]);
  if (ownNames.includes(parseReference(image).registry ?? "")) throw servesItself(image);
  if (certificate && !registryHost) throw new UsageError("--tls-cert is for the name given as --registry-host");
  if (replicas > 1 && needsVolume(config)) {
    throw new UsageError("--replicas needs store.url and blobs.s3 in the configuration, since a volume serves one pod");
  }
}

export function servesItself(image: string): Failure {
  return new UsageError(
    `${image} is in the registry that Berth serves, so a node with an empty cache could not start it`,
  );
}

export function needsVolume({ store, blobs }: Config): boolean {
  return !store.url || !blobs.s3;
}

/** The name by which pods pull from the registry. */
export function registryNameOf({ registryHost }: Choices): string {
  return registryHost ?? INTERNAL_REGISTRY;
}

/** Where the data is, in words that hold no secret. */
export function storesOf({ store, blobs }: Config): string {
  return `${store.url ? "PostgreSQL" : "SQLite"} and ${blobs.s3 ? "a bucket" : "files"}`;
}
