import type { Secret } from "kubernetes-types/core/v1.js";
import { type ImageReference, tryParseReference } from "#core/images/reference";
import { BUILT_IN_REGISTRY_NAMES } from "#core/images/registry-names";
import { formatKey, type KubeObject, keyOf, parseKey, pathOf, type ResourceType } from "#core/kinds/objects";
import * as served from "#core/kinds/served";
import { ignore } from "#core/kinds/status";
import { Memo } from "#core/support/memo";
import { wantsAnyStream } from "#features/admission/names/pod-names";
import { type ImageFault, notChecked } from "#services/pull-check/image-fault";
import type { ImageQuery } from "#services/pull-check/outside-registry";
import type { ClusterView } from "./cluster-view.ts";
import type { RequiredImage } from "./needs.ts";
import type { FollowedTag } from "./triggers.ts";

/** What is read of OpenShift's ImageStream. A tag's first item is its present image. */
interface Stream extends KubeObject {
  spec?: {
    lookupPolicy?: { local?: boolean };
    dockerImageRepository?: string;
    tags?: { name: string; referencePolicy?: { type?: string } }[];
  };
  status?: {
    dockerImageRepository?: string;
    publicDockerImageRepository?: string;
    tags?: { tag: string; items?: { image: string; dockerImageReference?: string }[] | null }[];
  };
}

/** The `images` of a stream's `layers`: all that its history names, and the children of their indexes. */
type StreamImages = Record<string, { imageMissing?: boolean } | undefined>;

/** Repeats a pull at the registry's public host, if it has one. Gives "unknown" if that showed nothing. */
export type AskRoute = (host: string | undefined, query: ImageQuery) => Promise<ImageFault | undefined | "unknown">;

const Streams = served.ImageStreams as ResourceType<Stream>;

/** OpenShift's registry, which serves an image only while a stream's history names it and its Image object exists. */
export class StreamRegistry {
  readonly #view: ClusterView;
  readonly #askRoute: AskRoute | undefined;
  readonly #streams = new Map<string, Stream>();
  readonly #hosts = new Set(BUILT_IN_REGISTRY_NAMES);
  readonly #images = new Memo();
  #route: string | undefined;

  private constructor(view: ClusterView, askRoute: AskRoute | undefined) {
    this.#view = view;
    this.#askRoute = askRoute;
  }

  /** Undefined for a cluster with no image API. */
  static async read(view: ClusterView, askRoute?: AskRoute): Promise<StreamRegistry | undefined> {
    if (!view.serves(Streams)) return undefined;
    const registry = new StreamRegistry(view, askRoute);
    await view.forEach(Streams, (stream) => registry.#add(stream));
    return registry;
  }

  isAt(host: string): boolean {
    return this.#hosts.has(host);
  }

  /** What OpenShift's admission makes of a short name that a stream of the project answers to. */
  async resolve({ identity, template }: RequiredImage, short: ImageReference): Promise<ImageReference | undefined> {
    const stream = template && this.#streams.get(`${identity?.namespace}/${short.path}`);
    if (!stream || !(stream.spec?.lookupPolicy?.local || wantsAnyStream(template))) return undefined;
    const { tag = "latest" } = short;
    const event = short.digest ? historyOf(stream).find(({ image }) => image === short.digest) : headOf(stream, tag);
    const isLocal = stream.spec?.tags?.find(({ name }) => name === tag)?.referencePolicy?.type === "Local";
    const repository = isLocal && stream.status?.dockerImageRepository;
    return event && tryParseReference(repository ? `${repository}@${event.image}` : (event.dockerImageReference ?? ""));
  }

  async check(need: RequiredImage, image: ImageReference, secrets: Secret[]): Promise<ImageFault | undefined> {
    const { path } = image;
    if (path.split("/").length !== 2) {
      return { cause: "invalid-reference", summary: "a repository of this registry has two parts, project/stream" };
    }
    const stream = await this.#find(path);
    if (stream === null)
      return { cause: "repository-not-found-or-denied", summary: `there is no image stream ${path}` };
    const listed = stream && (await this.#checkListed(stream, image, need.runs));
    if (listed && !listed.isWarning) return listed;

    const query = { image, secrets, platforms: need.platforms };
    const pulled = this.#askRoute ? await this.#askRoute(this.#route, query) : "unknown";
    if (pulled !== "unknown") return pulled ?? listed;
    return stream ? listed : notChecked(`the registry is inside the cluster, and the stream ${path} could not be read`);
  }

  async checkTrigger({
    source: { project, stream: name, tag },
    containers,
  }: FollowedTag): Promise<ImageFault | undefined> {
    const path = `${project}/${name}`;
    const stream = await this.#find(path);
    if (stream === undefined) return notChecked(`a trigger follows it, and the stream ${path} could not be read`);
    if (stream && headOf(stream, tag)) return undefined;
    const lack = stream ? `the stream ${path} has no tag ${tag}` : `there is no image stream ${path}`;
    const summary = `a trigger follows it, but ${lack}`;
    return { cause: "trigger-tag-not-found", summary, isWarning: containers.length === 0 };
  }

  async #checkListed(stream: Stream, image: ImageReference, runs: string | undefined): Promise<ImageFault | undefined> {
    const { path, tag = "latest", digest } = image;
    if (digest) {
      const summary = `the stream ${path} does not have ${digest}, so only nodes that have it cached can start it`;
      return (await this.#has(stream, digest)) ? undefined : { cause: "digest-not-found", summary };
    }
    const gone = runs && !(await this.#has(stream, runs)) ? `no longer has ${runs}, which runs` : undefined;
    const tagged = headOf(stream, tag)?.image;
    if (!tagged) {
      return { cause: "tag-not-found", summary: `the stream ${path} has no tag ${tag}${gone ? `, and ${gone}` : ""}` };
    }
    if (!(await this.#has(stream, tagged))) {
      return { cause: "digest-not-found", summary: `the tag names ${tagged}, whose Image was deleted` };
    }
    const summary = `the stream ${path} ${gone}; a new node would get ${tagged}`;
    return gone ? { cause: "digest-not-found", summary, isWarning: true } : undefined;
  }

  async #has(stream: Stream, digest: string): Promise<boolean> {
    const known = (await this.#imagesOf(stream))[digest];
    return known ? !known.imageMissing : historyOf(stream).some(({ image }) => image === digest);
  }

  /** None before OpenShift 3.11, without the right to pull, or while its cache is cold. The history decides then. */
  #imagesOf(stream: Stream): Promise<StreamImages> {
    const path = pathOf(Streams, keyOf(stream), "layers");
    return this.#images.once(path, async () => {
      const reply = this.#view.kube.request<{ images?: StreamImages | null }>("GET", path);
      const layers = await reply.catch(
        ignore("NotFound", "Forbidden", "InternalError", "ServiceUnavailable", "Timeout"),
      );
      return layers?.images ?? {};
    });
  }

  /** A stream of another namespace may be readable, though it was not listed. */
  async #find(path: string): Promise<Stream | null | undefined> {
    const stream = this.#streams.get(path) ?? (await this.#view.find(Streams, parseKey(path)));
    if (stream) this.#route ??= hostOf(stream, stream.status?.publicDockerImageRepository);
    return stream;
  }

  #add(stream: Stream): void {
    const { spec, status } = stream;
    this.#streams.set(formatKey(keyOf(stream)), { metadata: keyOf(stream), spec, status });
    const route = hostOf(stream, status?.publicDockerImageRepository);
    this.#route ??= route;
    for (const host of [hostOf(stream, status?.dockerImageRepository), route]) if (host) this.#hosts.add(host);
  }
}

/** A cluster with no registry reports the repository that the stream imports from in its place. */
function hostOf(stream: Stream, repository: string | undefined): string | undefined {
  if (!repository || repository === stream.spec?.dockerImageRepository) return undefined;
  const reference = tryParseReference(repository);
  return reference?.path === formatKey(keyOf(stream)) ? reference.registry : undefined;
}

function headOf({ status }: Stream, tag: string) {
  return status?.tags?.find((one) => one.tag === tag)?.items?.[0];
}

function historyOf({ status }: Stream) {
  return (status?.tags ?? []).flatMap(({ items }) => items ?? []);
}
