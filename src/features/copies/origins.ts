import type { Secret } from "kubernetes-types/core/v1.js";
import { LRUCache } from "lru-cache";
import type { Loss } from "#core/images/copies";
import { RegistryError } from "#core/images/errors";
import { parseReference } from "#core/images/reference";
import type { KubeClient } from "#core/kube/client";
import { DAY } from "#core/support/duration";
import { unlessAborted } from "#core/support/wait";
import { AddressRefusal } from "#runtime/registry-client/address-guard";
import type { RegistryClient } from "#runtime/registry-client/client";
import type { OutsideRegistries } from "#runtime/registry-client/outside";
import { listPullSecrets } from "#runtime/registry-client/pull-secrets";
import { RetryLater } from "#runtime/registry-client/replies";
import type { ProjectImage } from "./records.ts";

export type OriginWork<T> = (client: RegistryClient, repository: string) => Promise<T>;

/** Reaches other registries with a project's own pull secrets, and never before they have asked to be. */
export class Origins {
  readonly #outside: OutsideRegistries;
  readonly #kube: KubeClient | undefined;
  /** Each project has its own, since a registry may count by login. */
  readonly #pauses = new LRUCache<string, RetryLater>({ max: 10_000, ttl: DAY });

  constructor(outside: OutsideRegistries, kube: KubeClient | undefined) {
    this.#outside = outside;
    this.#kube = kube;
  }

  /** How much longer the image's registry wants no request. */
  pauseMs(key: ProjectImage): number {
    return Math.max(this.#pauses.getRemainingTTL(registryKey(key)), 0);
  }

  /** Runs `work` with all the pull secrets of the project, or with `only` these. */
  async visit<T>(key: ProjectImage, signal: AbortSignal, work: OriginWork<T>, only?: Secret[]): Promise<T> {
    const pause = this.#pauses.get(registryKey(key));
    if (pause) throw pause;
    const secrets = only ?? (await listPullSecrets(this.#kube, key.project));
    const visit = this.#outside.visitAsPod(parseReference(key.image), secrets, signal, work, { maxRetries: 0 });
    return unlessAborted(visit, signal).catch((error: unknown) => {
      if (error instanceof RetryLater) this.#pauses.set(registryKey(key), error, { ttl: Math.min(error.delayMs, DAY) });
      throw error;
    });
  }
}

export function registryKey({ project, image }: ProjectImage): string {
  return `${project} ${image.split("/", 1)[0]}`;
}

/** What an error says of the registry. The guard on addresses says nothing of it. */
export function causeOf(error: unknown): Loss["cause"] | undefined {
  if (!(error instanceof RegistryError) || error instanceof AddressRefusal) return undefined;
  if (error.status === 401 || error.status === 403) return "refused";
  if (error.status === 429) return "throttled";
  return error.status >= 500 ? "unreachable" : "missing";
}
