import type { ContainerStatus } from "kubernetes-types/core/v1.js";
import { type ImageReference, tryParseReference } from "#core/images/reference";
import { keyOf } from "#core/kinds/objects";
import { pulledImages } from "#core/kinds/pod-spec";
import { containerStatusOf } from "#core/kinds/pod-status";
import type { Workload } from "#core/kinds/workloads";
import { pulledName } from "#services/pull-check/registry-checks";
import { type PullIdentity, secretNamesOf } from "./needs.ts";

/** What a cluster's pods, also finished ones, show of how its nodes pull. */
export class PastPulls {
  readonly #searchResults = new Map<string, ImageReference>();
  /** By namespace and image, and then by the names of the secrets. */
  readonly #identities = new Map<string, Map<string, PullIdentity>>();

  record(pod: Workload): void {
    const { namespace = "" } = keyOf(pod);
    const secrets = secretNamesOf(pod.spec);
    for (const { image, container } of pulledImages(pod.spec ?? {})) {
      const status = containerStatusOf(pod, container);
      const named = tryParseReference(image);
      if (!named || !status || !(status.imageID || status.state?.running)) continue;
      const searched = foundBySearch(named, status);
      if (searched) this.#searchResults.set(pulledName(named), searched);
      const key = `${namespace} ${pulledName(searched ?? named)}`;
      const identities = this.#identities.get(key) ?? new Map<string, PullIdentity>();
      this.#identities.set(key, identities.set(secrets.join(), { namespace, secrets }));
    }
  }

  /** What a node's list of registries made of a short name. */
  searchResultFor(short: ImageReference): ImageReference | undefined {
    return this.#searchResults.get(pulledName(short));
  }

  /** The credentials of the pods that have started this image in a namespace. */
  identitiesOf(namespace: string | undefined, image: ImageReference): PullIdentity[] {
    return [...(this.#identities.get(`${namespace} ${pulledName(image)}`)?.values() ?? [])];
  }
}

/** CRI-O and Red Hat's Docker search a list of registries. containerd always means Docker Hub. */
function foundBySearch(named: ImageReference, { imageID, containerID }: ContainerStatus): ImageReference | undefined {
  if (named.registry || containerID?.startsWith("containerd:")) return undefined;
  const pulled = tryParseReference((imageID ?? "").replace(/^docker-pullable:\/\//, ""));
  return pulled?.registry && pulled.path === named.path ? { ...named, registry: pulled.registry } : undefined;
}
