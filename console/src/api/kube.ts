import {
  apiVersionOf,
  type KubeList,
  type KubeObject,
  type ObjectKey,
  pathOf,
  type ResourceType,
} from "#core/kinds/objects";
import { KUBE_PATH } from "#features/console/protocol";
import { type CallOptions, call, hasCode } from "./http.ts";

/** Narrows a list to one namespace or one name. */
export interface Selection {
  namespace?: string;
  name?: string;
}

interface Review extends KubeObject {
  spec: object;
  status?: object;
}

const METADATA_LIST = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

function collectionOf(type: ResourceType, { namespace, name }: Selection = {}): string {
  const query = name ? `?${new URLSearchParams({ fieldSelector: `metadata.name=${name}` })}` : "";
  return pathOf(type, { namespace }) + query;
}

/** Reads from the API, and notes the collections whose changes would outdate what it has read. */
export class ApiReader {
  readonly sources = new Set<string>();
  readonly #signal: AbortSignal | undefined;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
  }

  dependOn(type: ResourceType, selection?: Selection): void {
    if (type.group !== "metrics.k8s.io") this.sources.add(collectionOf(type, selection));
  }

  get<T extends KubeObject>(type: ResourceType<T>, key: ObjectKey): Promise<T> {
    this.dependOn(type, key);
    return this.read(pathOf(type, key));
  }

  async list<T extends KubeObject>(type: ResourceType<T>, selection?: Selection, accept?: string): Promise<T[]> {
    this.dependOn(type, selection);
    return (await this.read<KubeList<T>>(collectionOf(type, selection), { accept })).items ?? [];
  }

  /** Lists only the objects' metadata, which for an image stream leaves out every tag. */
  listNames(type: ResourceType, selection?: Selection): Promise<KubeObject[]> {
    return this.list(type, selection, METADATA_LIST);
  }

  /** Sends one of the kinds of berth.dev that are answered and not stored, and waits for the answer. */
  async ask<T extends Review>(type: ResourceType<T>, spec: Partial<T["spec"]>): Promise<NonNullable<T["status"]>> {
    for (let resume: string | undefined; ; ) {
      const body = withType(type, { spec: { ...spec, resume } });
      const { status } = await this.read<T>(pathOf(type), { method: "POST", body });
      resume = status && "pending" in status ? String(status.pending) : undefined;
      if (!resume) return status as NonNullable<T["status"]>;
    }
  }

  read<T>(path: string, options?: CallOptions): Promise<T> {
    return call(KUBE_PATH + path, { ...options, signal: this.#signal });
  }
}

/** Gives a fallback for a request that is forbidden or not served, so that the rest of a page still shows. */
export function orElse<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (hasCode(error, 403, 404)) return fallback;
    throw error;
  };
}

export function withType(type: ResourceType, object: object): object {
  return { apiVersion: apiVersionOf(type), kind: type.kind, ...object };
}

export function write<T>(method: "POST" | "PUT" | "PATCH" | "DELETE", path: string, body?: object): Promise<T> {
  return call(KUBE_PATH + path, { method, body });
}
