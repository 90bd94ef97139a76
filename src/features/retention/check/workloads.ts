import type { Node } from "kubernetes-types/core/v1.js";
import { startsWithHost } from "#core/images/reference";
import { Nodes, Pods } from "#core/kinds/kubernetes";
import type { ResourceType } from "#core/kinds/objects";
import { BuildConfigs, DeploymentConfigs } from "#core/kinds/served";
import { formatStreamTag } from "#core/kinds/stream-names";
import { WORKLOAD_TYPES, type Workload } from "#core/kinds/workloads";
import { append } from "#core/support/collections";
import type { ClusterView } from "./cluster-view.ts";
import { needsOf, type RequiredImage, userOf } from "./needs.ts";
import { PastPulls } from "./past-pulls.ts";
import { platformOf } from "./platforms.ts";
import { followedTagsOf } from "./triggers.ts";

export const CHECKED_TYPES = [...WORKLOAD_TYPES, DeploymentConfigs as ResourceType<Workload>];

/** What the workloads of one cluster need. */
export interface ClusterNeeds {
  needs: RequiredImage[];
  /** Those of its nodes. */
  platforms: string[];
  pastPulls: PastPulls;
}

export async function listNeeds(view: ClusterView, { withTriggers = false } = {}): Promise<ClusterNeeds> {
  const nodes = new Map<string, Node[]>();
  await view.forEach(Nodes, (node) => {
    const platform = platformOf(node);
    if (platform) append(nodes, platform, { metadata: { labels: node.metadata?.labels }, spec: node.spec });
  });
  const needs: RequiredImage[] = [];
  const pastPulls = new PastPulls();
  for (const type of withTriggers ? [...CHECKED_TYPES, BuildConfigs as ResourceType<Workload>] : CHECKED_TYPES) {
    await view.forEach(type, (workload) => {
      if (type === Pods) pastPulls.record(workload);
      const images = needsOf(type, workload, nodes);
      needs.push(...(withTriggers ? withFollowedTags(type, workload, images) : images));
    });
  }
  return { needs, platforms: [...nodes.keys()], pastPulls };
}

/** Adds the tags that triggers follow, and drops the placeholders that those are to replace. */
function withFollowedTags(type: ResourceType, workload: Workload, images: RequiredImage[]): RequiredImage[] {
  const followed = followedTagsOf(type, workload);
  const triggered = followed.flatMap(({ containers }) => containers);
  const isPlaceholder = ({ container = "", image }: RequiredImage) =>
    triggered.includes(container) && !startsWithHost(image) && !image.includes("@");
  const user = userOf(type, workload);
  return [
    ...images.filter((need) => !isPlaceholder(need)),
    ...followed.map((trigger) => ({ image: formatStreamTag(trigger.source), user, platforms: [], trigger })),
  ];
}
