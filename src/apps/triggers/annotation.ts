import type { Container, PodTemplateSpec } from "kubernetes-types/core/v1.js";
import { z } from "zod";
import type { KubeObject } from "../../kube/objects.ts";
import { Failure, messageOf } from "../../support/errors.ts";
import { parseStreamTag, type StreamTag, streamTagOf } from "./stream-tag.ts";

/** Image triggers on Kubernetes' own workloads, as `oc set triggers` writes them. */
export const TRIGGERS_ANNOTATION = "image.openshift.io/triggers";

export interface Workload extends KubeObject {
  spec?: { template?: PodTemplateSpec; jobTemplate?: { spec?: { template?: PodTemplateSpec } } };
}

export interface WorkloadTrigger {
  source: StreamTag;
  container: Container;
  /** The JSON pointer to the container's image. */
  pointer: string;
}

const FIELD_PATH =
  /^spec\.(?:jobTemplate\.spec\.)?template\.spec\.(containers|initContainers)\[(?:(\d+)|\?\(@\.name=="([^"]+)"\))\]\.image$/;

const entries = z.array(
  z.object({
    from: z.object({
      kind: z.literal("ImageStreamTag"),
      name: z.string().refine(parseStreamTag, "must be STREAM:TAG"),
      namespace: z.string().optional(),
    }),
    fieldPath: z.string(),
    // Many manifests have it in quotes.
    paused: z.union([z.boolean(), z.stringbool()]).optional(),
  }),
);

export function fieldPathOf(list: "containers" | "initContainers", containerName: string): string {
  return `spec.template.spec.${list}[?(@.name=="${containerName}")].image`;
}

export function podTemplateOf({ spec }: Workload): PodTemplateSpec | undefined {
  return spec?.template ?? spec?.jobTemplate?.spec?.template;
}

/** The triggers of a workload that are not paused. Throws a Failure that says what is wrong with the annotation. */
export function triggersOf(workload: Workload): WorkloadTrigger[] {
  const { namespace, annotations } = workload.metadata ?? {};
  const root = workload.spec?.jobTemplate ? "/spec/jobTemplate/spec/template/spec" : "/spec/template/spec";
  const taken = new Set<string>();
  return parseEntries(annotations?.[TRIGGERS_ANNOTATION] || "[]").flatMap(({ from, fieldPath, paused }) => {
    const [, list, position, name] = FIELD_PATH.exec(fieldPath) ?? [];
    if (list !== "containers" && list !== "initContainers")
      throw new Failure(`${fieldPath} is not a container's image`);
    const containers = podTemplateOf(workload)?.spec?.[list] ?? [];
    const index = name ? containers.findIndex((container) => container.name === name) : Number(position);
    const container = containers[index];
    if (!container) throw new Failure(`there is no container at ${fieldPath}`);

    const pointer = `${root}/${list}/${index}/image`;
    if (taken.has(pointer)) throw new Failure(`two triggers set the image of container "${container.name}"`);
    taken.add(pointer);
    return paused ? [] : { source: streamTagOf(from, namespace), container, pointer };
  });
}

function parseEntries(text: string): z.infer<typeof entries> {
  try {
    return entries.parse(JSON.parse(text) ?? []);
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    throw new Failure(issue ? `${z.core.toDotPath(issue.path)}: ${issue.message}` : messageOf(error));
  }
}
