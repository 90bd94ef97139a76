import type { Node, Pod } from "kubernetes-types/core/v1.js";
import { z } from "zod";
import { Nodes, Pods } from "#core/kinds/kubernetes";
import { apiVersionOf, type KubeObject, keyOf, type ResourceType } from "#core/kinds/objects";
import { containerStatusesOf } from "#core/kinds/pod-status";
import { NodeUsage, PodUsage } from "#core/kinds/served";
import type { KubeClient } from "#core/kube/client";
import { sum } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import { notFound } from "#runtime/api/errors";
import { pageOf } from "#runtime/api/paging";
import type { Call, Resource } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { NODE, type ResourceUsage, usageOf } from "./samples.ts";
import type { NodeSamples } from "./scraper.ts";

const usage = z.object({ cpu: z.string(), memory: z.string().describe("The working set.") });
const moment = { timestamp: z.string(), window: z.string().describe("The span over which CPU use is averaged.") };
const nodeSchema = kindSchema("What a node uses.", { ...moment, usage });
const podSchema = kindSchema("What a pod's containers use.", {
  ...moment,
  containers: z.array(z.object({ name: z.string(), usage })),
});
type NodeMetrics = z.infer<typeof nodeSchema>;
type PodMetrics = z.infer<typeof podSchema>;
type Quantities = z.infer<typeof usage>;

export function metricsResources(kube: KubeClient, byNode: NodeSamples): Resource[] {
  const usageAt = (node: string | undefined, id: string) => {
    const samples = byNode.get(node ?? "")?.get(id);
    return samples && usageOf(samples);
  };

  function measureNode(node: Node): NodeMetrics | undefined {
    const used = usageAt(keyOf(node).name, NODE);
    return used && { ...momentOf(used), usage: quantities(used) };
  }

  /** A pod with a container still unmeasured would look idler than it is, so it has no figures yet. */
  function measurePod(pod: Pod): PodMetrics | undefined {
    const { metadata, spec } = pod;
    const running = containerStatusesOf(pod).filter(({ state }) => state?.running);
    const measured = running.flatMap(({ name }) => {
      const used = usageAt(spec?.nodeName, `${metadata?.namespace}/${metadata?.name}/${name}`);
      return used ? [{ name, used }] : [];
    });
    const [oldest] = measured.map(({ used }) => used).sort((a, b) => a.at - b.at);
    if (!oldest || measured.length < running.length) return undefined;
    return { ...momentOf(oldest), containers: measured.map(({ name, used }) => ({ name, usage: quantities(used) })) };
  }

  return [
    resourceOf(kube, Nodes, NodeUsage as ResourceType<NodeMetrics>, nodeSchema, measureNode),
    resourceOf(kube, Pods, PodUsage as ResourceType<PodMetrics>, podSchema, measurePod),
  ];
}

/** The metrics of a kind of object, with that object's name and labels. */
function resourceOf<Subject extends KubeObject, Metrics extends NodeMetrics | PodMetrics>(
  kube: KubeClient,
  subjects: ResourceType<Subject>,
  type: ResourceType<Metrics>,
  schema: z.ZodType<Metrics>,
  measure: (subject: Subject) => Metrics | undefined,
): Resource<Metrics> {
  const metricsOf = (subject: Subject | undefined): Metrics[] => {
    const figures = subject && measure(subject);
    if (!figures) return [];
    const metadata = { ...keyOf(subject), labels: subject.metadata?.labels, creationTimestamp: timestamp() };
    return [{ apiVersion: apiVersionOf(type), kind: type.kind, metadata, ...figures }];
  };
  return {
    type,
    schema,
    columns: [
      { name: "CPU", cell: (metrics) => `${total(metrics, "cpu")}n` },
      { name: "Memory", cell: (metrics) => `${total(metrics, "memory")}Ki` },
      { name: "Window", cell: ({ window }) => window },
    ],
    storage: {
      async get(call: Call) {
        const [metrics] = metricsOf(await kube.find(subjects, call));
        if (!metrics) throw notFound(type, call.name);
        return metrics;
      },
      async list({ namespace, query: parameters }, query) {
        const labelSelector = parameters.get("labelSelector") ?? undefined;
        const { items, metadata } = await kube.list(subjects, { namespace, labelSelector });
        return pageOf(items.flatMap(metricsOf), metadata.resourceVersion ?? "", query);
      },
    },
  };
}

function total(metrics: NodeMetrics | PodMetrics, name: keyof Quantities): number {
  const parts = "containers" in metrics ? metrics.containers : [metrics];
  return sum(parts.map(({ usage }) => Number.parseInt(usage[name], 10)));
}

function momentOf({ at, windowMs }: ResourceUsage): { timestamp: string; window: string } {
  return { timestamp: timestamp(at), window: `${Math.round(windowMs) / 1000}s` };
}

function quantities({ cores, memoryBytes }: ResourceUsage): Quantities {
  return { cpu: `${Math.round(cores * 1e9)}n`, memory: `${Math.round(memoryBytes / 1024)}Ki` };
}
