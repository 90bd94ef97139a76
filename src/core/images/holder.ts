/** The object that has a hold on an image. */
export interface Holder {
  /** The holder's cluster, if that is not the one that the store serves. */
  cluster?: string;
  /** The qualified resource, such as `deployments.apps`. */
  resource: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** A text that two holders share only if they are the same. */
export function holderKey({ cluster = "", resource, namespace = "", name }: Holder): string {
  return [cluster, resource, namespace, name].join(" ");
}

/** Such as "Deployment prod/web", or "Pod prod/web-1 in cluster east". */
export function formatHolder({ cluster, kind, namespace, name }: Omit<Holder, "resource">): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}${cluster ? ` in cluster ${cluster}` : ""}`;
}

const DERIVED_KINDS = ["ReplicaSet", "ReplicationController", "ControllerRevision", "Pod"];

/** Sorts Pods, ReplicaSets and the like last, so that a shortened list still names what people manage. */
export function managedFirst(a: Pick<Holder, "kind">, b: Pick<Holder, "kind">): number {
  return DERIVED_KINDS.indexOf(a.kind) - DERIVED_KINDS.indexOf(b.kind);
}
