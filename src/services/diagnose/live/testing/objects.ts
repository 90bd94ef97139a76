import type { ContainerState } from "kubernetes-types/core/v1.js";
import { type KubeObject, keyOf, type ObjectKey, type ResourceType } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import type { KubeClient, ListOptions } from "#core/kube/client";

// States that Berth's own cluster cannot be brought into, or only slowly: OpenShift's, and those of broken nodes.

let made = 0;

/** An object in the namespace `shop`, newer than those made before it. */
export function object(kind: string, name: string, fields: object = {}, owner?: KubeObject): KubeObject {
  const { uid = "", name: ownerName = "" } = owner?.metadata ?? {};
  const ownerReferences = owner && [
    { apiVersion: "v1", kind: owner.kind ?? "", name: ownerName, uid, controller: true },
  ];
  const namespace = ["Node", "PersistentVolume", "Namespace"].includes(kind) ? undefined : "shop";
  const creationTimestamp = new Date(++made * 1000).toISOString();
  const { metadata, ...rest }: KubeObject = fields;
  return {
    kind,
    ...rest,
    metadata: { namespace, name, uid: `uid-${made}`, creationTimestamp, ownerReferences, ...metadata },
  };
}

export function podFields(image: string, state: ContainerState, spec: object = {}, phase = "Pending") {
  const ready = state.running !== undefined;
  return {
    spec: { nodeName: "node1", restartPolicy: "Always", containers: [{ name: "app", image }], ...spec },
    status: {
      phase: ready ? "Running" : phase,
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
      containerStatuses: [{ name: "app", image, imageID: state.waiting ? "" : image, ready, state }],
    },
  };
}

export function warning(about: KubeObject, reason: string, message: string): KubeObject {
  const involvedObject = { kind: about.kind, ...keyOf(about), uid: about.metadata?.uid };
  const metadata = { namespace: about.metadata?.namespace ?? "default" };
  return object("Event", `event-${made}`, { metadata, involvedObject, type: "Warning", reason, message });
}

/** A client that reads these objects. Every container's log is `log`. */
export function clusterOf(objects: KubeObject[], log = ""): KubeClient {
  const matching = ({ kind, namespaced }: ResourceType, namespace: string | undefined) =>
    objects.filter((one) => one.kind === kind && (!namespace || !namespaced || keyOf(one).namespace === namespace));
  const client = {
    list: async (type: ResourceType, { namespace }: ListOptions) => ({ items: matching(type, namespace) }),
    request: async () => log,
    async get(type: ResourceType, { namespace, name }: ObjectKey) {
      const found = matching(type, namespace).find((one) => keyOf(one).name === name);
      if (!found) throw new StatusError("NotFound", `${type.plural} "${name}" not found`);
      return found;
    },
  };
  return client as unknown as KubeClient;
}
