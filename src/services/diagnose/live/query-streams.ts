import { BUILT_IN_REGISTRY_NAMES } from "#core/images/registry-names";
import type { KubeObject, ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import type { QueryRegistry } from "./pull-query.ts";
import type { ClusterReader } from "./reader.ts";

interface Stream extends KubeObject {
  status?: { tags?: { tag: string; items?: { image: string }[] | null }[] };
}

const Streams = served.ImageStreams as ResourceType<Stream>;

/** OpenShift's registry cannot be reached from outside the cluster, but its image streams say what it lacks. */
export function queryStreamsFirst(reader: ClusterReader, otherwise: QueryRegistry): QueryRegistry {
  return async (query, signal) => {
    const { registry = "", path, tag = "latest", digest } = query.image;
    const [namespace, name, deeper] = path.split("/");
    if (!BUILT_IN_REGISTRY_NAMES.includes(registry) || !name || deeper) return otherwise(query, signal);

    const stream = await reader.find(Streams, { namespace, name });
    if (stream === undefined) return { notAsked: `it is inside the cluster, and the stream ${path} could not be read` };
    const asked = { askedFrom: "the cluster's image API", login: "none" } as const;
    if (!stream) {
      return {
        ...asked,
        fault: { cause: "repository-not-found-or-denied", summary: `there is no image stream ${path}` },
      };
    }
    const filled = (stream.status?.tags ?? []).filter(({ items }) => items?.length);
    const isListed = filled.some((one) =>
      digest ? one.items?.some(({ image }) => image === digest) : one.tag === tag,
    );
    if (isListed) return { notAsked: `it is inside the cluster. The stream ${path} does list this image` };
    const summary = `the stream ${path} has no ${digest ?? `tag ${tag}`}`;
    const cause = digest ? "digest-not-found" : "tag-not-found";
    return { ...asked, fault: { cause, summary }, tags: filled.map((one) => one.tag) };
  };
}
