import { isDigest } from "../../images/digest.ts";
import { findReferences } from "../../images/find-references.ts";
import { distinctHolds, type WantedHold } from "../../images/holds.ts";
import type { LocalReference, RegistryNames } from "../../images/registry-names.ts";
import type { ResourceType } from "../../kube/objects.ts";
import type { Workload } from "../../kube/workload-types.ts";

export function workloadHolds({ kind }: ResourceType, workload: Workload, names: RegistryNames): WantedHold[] {
  const reason = reasonFor(kind, workload);
  const named = findReferences({ ...workload, status: undefined }, names, workload.metadata?.namespace);
  return distinctHolds([
    ...named.map(({ reference, followed }) => ({
      reference,
      reason: followed ? "its image trigger follows the tag" : reason,
    })),
    ...runningImages(workload, names).map(({ project, stream, digest }) => ({
      reference: { project, stream, digest },
      reason,
    })),
  ]);
}

function reasonFor(kind: string, { spec }: Workload): string {
  if (kind === "Pod") return "it runs the image";
  const isDormant = kind === "ControllerRevision" || spec?.replicas === 0;
  return isDormant ? "it needs the image to scale up or roll back" : "it starts pods from the image";
}

/**
 * The digest that each container got for its tag, with that tag. A node reports an image under the first name by which
 * it pulled it, which may be another project's, so the repository is the one in the spec wherever that says.
 */
export function runningImages({ spec, status }: Workload, names: RegistryNames): LocalReference[] {
  const containers = [spec?.containers, spec?.initContainers, spec?.ephemeralContainers].flatMap((list) => list ?? []);
  const statuses = [status?.containerStatuses, status?.initContainerStatuses, status?.ephemeralContainerStatuses];
  return statuses
    .flatMap((list) => list ?? [])
    .flatMap(({ name, imageID = "" }) => {
      const image = containers.find((container) => container.name === name)?.image ?? "";
      const [asked] = names.findIn(image);
      if (!asked) return namesRegistry(image) ? [] : names.findIn(imageID);
      const digest = imageID.split("@")[1] ?? "";
      return !asked.digest && isDigest(digest) ? [{ ...asked, digest }] : [];
    });
}

function namesRegistry(image: string): boolean {
  return /^(?:localhost|[^/]*[.:][^/]*)\//.test(image);
}
