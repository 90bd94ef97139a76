import { PLATFORM_PROJECT } from "#core/images/projects";
import { listRepositories } from "#core/images/repositories";
import { readHistory } from "#core/images/tags";
import { Nodes } from "#core/kinds/kubernetes";
import { keyOf, qualifiedName, type ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { StatusError } from "#core/kinds/status";
import { WORKLOAD_TYPES, type Workload } from "#core/kinds/workloads";
import type { KubeClient } from "#core/kube/client";
import { ObjectTable } from "#core/store/objects";
import { uniqueBy } from "#core/support/collections";
import { messageOf } from "#core/support/errors";
import type { Context } from "#runtime/controller/context";
import { type ImageHold, ImageHolds } from "../holds/schemas.ts";
import { needsOf, platformOf, type RequiredImage } from "./needs.ts";

export const CHECKED_TYPES = [...WORKLOAD_TYPES, served.DeploymentConfigs as ResourceType<Workload>];

/** The images that one namespace needs or, with none, that the cluster and the platform need. */
export async function listRequiredImages(
  context: Context,
  kube: KubeClient | undefined,
  namespace: string | undefined,
): Promise<RequiredImage[]> {
  const nodes = (await kube?.list(Nodes))?.items ?? [];
  const needs = await declaredNeeds(context, namespace);
  if (namespace === undefined) needs.push(...(await platformNeeds(context, [...new Set(nodes.map(platformOf))])));
  for (const type of CHECKED_TYPES) {
    try {
      for await (const { items } of kube?.pages(type, { namespace }) ?? []) {
        needs.push(...items.flatMap((workload) => needsOf(type, workload, nodes)));
      }
    } catch (error) {
      throw new StatusError("ServiceUnavailable", `cannot list ${qualifiedName(type)}: ${messageOf(error)}`);
    }
  }
  return needs;
}

async function declaredNeeds({ store, names }: Context, namespace: string | undefined): Promise<RequiredImage[]> {
  const holds = await new ObjectTable<ImageHold>(qualifiedName(ImageHolds)).list(store.db, { namespace });
  return holds.flatMap(({ spec: { stream, digest, until }, ...user }) => {
    if (!digest || (until && Date.parse(until) <= store.now())) return [];
    return { image: names.pullSpec({ project: keyOf(user).namespace ?? "", stream }, digest), user, platforms: [] };
  });
}

async function platformNeeds({ store, names, findNamespace }: Context, platforms: string[]): Promise<RequiredImage[]> {
  const uid = (await findNamespace(PLATFORM_PROJECT))?.metadata?.uid;
  const needs: RequiredImage[] = [];
  for (const repository of uid ? await listRepositories(store.db, uid) : []) {
    const user = {
      apiVersion: "berth.dev/v1",
      kind: "PlatformImage",
      metadata: { namespace: PLATFORM_PROJECT, name: repository.stream },
    };
    for (const { digest } of uniqueBy(await readHistory(store.db, repository), ({ tag }) => tag)) {
      if (digest) needs.push({ image: names.pullSpec(repository, digest), user, platforms });
    }
  }
  return needs;
}
