import type { Listener, StandIn } from "./network.ts";
import { type Range, single } from "./ranges.ts";

/** The labels by which OpenShift's policies select the router's namespace. */
export const INGRESS_LABELS = {
  "network.openshift.io/policy-group": "ingress",
  "policy-group.network.openshift.io/ingress": "",
};

/** Where the platform is in a cluster's network. DNS, the registry and the router share the control plane's address. */
export interface PlatformAddresses {
  controlPlane: string;
  registryPort: number;
  nodes: Range;
}

export function platformStandIns({ controlPlane: address, registryPort, nodes }: PlatformAddresses): StandIn[] {
  const dns = (containerPort: number): Listener[] => [
    { address, port: 53, containerPort, protocol: "UDP", name: "dns" },
    { address, port: 53, containerPort, protocol: "TCP", name: "dns-tcp" },
  ];
  return [
    {
      namespace: "openshift-dns",
      labels: { "dns.operator.openshift.io/daemonset-dns": "default" },
      listeners: dns(5353),
    },
    { namespace: "kube-system", labels: { "k8s-app": "kube-dns" }, listeners: dns(53) },
    {
      namespace: "openshift-image-registry",
      labels: { "docker-registry": "default" },
      listeners: [{ address, port: registryPort, containerPort: 5000, protocol: "TCP" }],
    },
    {
      namespace: "openshift-ingress",
      namespaceLabels: { ...INGRESS_LABELS, name: "openshift-ingress" },
      labels: { "ingresscontroller.operator.openshift.io/deployment-ingresscontroller": "default" },
      sources: [single(address)],
    },
    {
      namespace: "openshift-host-network",
      namespaceLabels: { "policy-group.network.openshift.io/host-network": "" },
      labels: {},
      sources: [single(address), nodes],
    },
  ];
}
