import { z } from "zod";
import type { WantedHold } from "../images/holds.ts";
import type { LocalReference, RegistryNames } from "../images/registry-names.ts";
import { type KubeObject, type ResourceType, resourceType } from "../kube/objects.ts";

export interface Workload extends KubeObject {
  spec?: { replicas?: number };
}

const workload = (apiVersion: string, kind: string) =>
  resourceType<Workload>(apiVersion, kind, `${kind.toLowerCase()}s`, "namespaced");

/** Every built-in kind that runs pods, or can go back to running them. */
export const WORKLOAD_TYPES: ResourceType<Workload>[] = [
  workload("v1", "Pod"),
  workload("v1", "ReplicationController"),
  workload("apps/v1", "Deployment"),
  workload("apps/v1", "ReplicaSet"),
  workload("apps/v1", "StatefulSet"),
  workload("apps/v1", "DaemonSet"),
  workload("apps/v1", "ControllerRevision"),
  workload("batch/v1", "Job"),
  workload("batch/v1", "CronJob"),
];

const triggers = z.array(z.object({ from: z.object({ name: z.string(), namespace: z.string().optional() }) }));

/** The object is searched as text, so that no field can be missed: not a new one, nor one in an argument. */
export function holdsOf({ kind }: ResourceType, object: Workload, names: RegistryNames): WantedHold[] {
  const text = JSON.stringify(object, (key, value) => (key === "managedFields" ? undefined : value));
  // An escape such as \n would otherwise run into a name that starts a line.
  const named = names.findIn(text.replace(/\\(?:u[0-9a-f]{4}|.)/g, " "));
  return [
    ...named.map((reference) => ({ reference, reason: reasonFor(kind, object) })),
    ...triggerTags(object).map((reference) => ({ reference, reason: "its image trigger follows the tag" })),
  ];
}

function reasonFor(kind: string, { spec }: Workload): string {
  if (kind === "Pod") return "it runs the image";
  const isDormant = kind === "ControllerRevision" || spec?.replicas === 0;
  return isDormant ? "it needs the image to scale up or roll back" : "it starts pods from the image";
}

function triggerTags({ metadata }: Workload): LocalReference[] {
  const annotation = metadata?.annotations?.["image.openshift.io/triggers"];
  if (!annotation) return [];
  try {
    return triggers.parse(JSON.parse(annotation)).map(({ from }) => {
      const [stream = "", tag = "latest"] = from.name.split(":");
      return { project: from.namespace || metadata?.namespace || "", stream, tag };
    });
  } catch {
    // An annotation that cannot be read triggers nothing either.
    return [];
  }
}
