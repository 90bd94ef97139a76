import { CLUSTER_DOMAIN, GATEWAY, type NodeIdentity, POD_RANGE } from "../addresses.ts";
import { REGISTRY_ENDPOINT, REGISTRY_FOLDER } from "./registries.ts";

/** Paths inside a node. */
export const NodePath = {
  programs: "/opt/berth/bin",
  networkPlugins: "/opt/berth/cni",
  /** The folder that all nodes share with the agent for network policies. */
  attachments: "/run/attachments",
  network: "/etc/containerd/cni/pods.conflist",
  /** A link that the node makes as it starts, once it knows whether its disk can carry overlayfs. */
  containerd: "/run/containerd.toml",
  containerdSocket: "/run/containerd/containerd.sock",
  ca: "/etc/kubernetes/ca.crt",
  kubelet: "/etc/kubernetes/kubelet.json",
  kubeletCert: "/etc/kubernetes/kubelet.crt",
  kubeletKey: "/etc/kubernetes/kubelet.key",
  kubeletKubeconfig: "/etc/kubernetes/kubelet.kubeconfig",
  proxy: "/etc/kubernetes/kube-proxy.json",
  proxyKubeconfig: "/etc/kubernetes/kube-proxy.kubeconfig",
} as const;

export const NETWORK_PLUGIN = "berth";

export const SNAPSHOTTERS = ["overlayfs", "native"] as const;
export type Snapshotter = (typeof SNAPSHOTTERS)[number];

export function containerdConfigPath(snapshotter: Snapshotter): string {
  return `/etc/containerd/${snapshotter}.toml`;
}

export function containerdConfig(sandboxImage: string, pullerToken: string, snapshotter: Snapshotter): string {
  const cri = 'plugins."io.containerd.grpc.v1.cri"';
  const unused = ["aufs", "btrfs", "devmapper", "zfs"].map((name) => `io.containerd.snapshotter.v1.${name}`);
  return `version = 2
disabled_plugins = ${JSON.stringify(["io.containerd.internal.v1.opt", ...unused])}

[${cri}]
sandbox_image = ${JSON.stringify(sandboxImage)}
# Lowering a process's score needs CAP_SYS_RESOURCE, which a container often lacks.
restrict_oom_score_adj = true
# Loading a profile would change the host.
disable_apparmor = true
disable_hugetlb_controller = true
# containerd 2 turns these on, and a pod should work alike whichever version the machine has.
enable_unprivileged_ports = false
enable_unprivileged_icmp = false

[${cri}.containerd]
snapshotter = "${snapshotter}"

# containerd 2 converts this format as it starts, and takes the snapshotter over only if a runtime is named.
[${cri}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[${cri}.cni]
bin_dir = "${NodePath.networkPlugins}"
conf_dir = "/etc/containerd/cni"

[${cri}.registry]
config_path = "${REGISTRY_FOLDER}"

[${cri}.registry.configs."${REGISTRY_ENDPOINT}".auth]
username = "node"
password = ${JSON.stringify(pullerToken)}
`;
}

/** Each pod has a routed link. With a bridge, Services would work only where the host has loaded br_netfilter. */
export function networkConfig({ podRange }: NodeIdentity): object {
  // The leases are in /run because the pods that held them end with the node.
  const ipam = { type: "host-local", subnet: podRange, routes: [{ dst: "0.0.0.0/0" }], dataDir: "/run/cni-leases" };
  const plugins = [
    { type: NETWORK_PLUGIN, ipam },
    { type: "portmap", capabilities: { portMappings: true } },
  ];
  return { cniVersion: "0.4.0", name: "pods", plugins };
}

export function kubeletConfig(openFileLimit: number, ownRegistryNames: readonly string[]): object {
  return {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: `unix://${NodePath.containerdSocket}`,
    authentication: { x509: { clientCAFile: NodePath.ca } },
    tlsCertFile: NodePath.kubeletCert,
    tlsPrivateKeyFile: NodePath.kubeletKey,
    clusterDNS: [GATEWAY],
    clusterDomain: CLUSTER_DOMAIN,
    cgroupDriver: "cgroupfs",
    volumePluginDir: "/var/lib/kubelet/volume-plugins",
    serializeImagePulls: false,
    featureGates: { ImageVolume: true, KubeletEnsureSecretPulledImages: true },
    // A pod gets a cached image only with a login that has pulled it. Admission guards those of Berth's registry,
    // which must start while Berth is down.
    imagePullCredentialsVerificationPolicy: "NeverVerifyAllowlistedImages",
    preloadedImagesVerificationAllowlist: ownRegistryNames.map((name) => `${name}/*`),
    // Neither setting asks for more than the caller has, which would need CAP_SYS_RESOURCE.
    oomScoreAdj: 0,
    maxOpenFiles: openFileLimit,
    // The swap and the disk are the host's, so how full they are says nothing about this node.
    failSwapOn: false,
    imageGCHighThresholdPercent: 100,
    evictionHard: { "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%" },
  };
}

export const PROXY_CONFIG = {
  apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
  kind: "KubeProxyConfiguration",
  clientConnection: { kubeconfig: NodePath.proxyKubeconfig },
  mode: "iptables",
  clusterCIDR: POD_RANGE,
  oomScoreAdj: 0,
  // Zeros leave the machine-wide connection tracking settings alone.
  conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
};
