import { LIBRARIES } from "./debian.ts";
import {
  COREDNS_RELEASE,
  ETCD_RELEASE,
  KUBERNETES,
  kubernetesRelease,
  NODE_RELEASE,
  OC_RELEASE,
} from "./release-list.ts";
import type { ProgramSource, ProgramSpec } from "./spec.ts";

const fromDebian = (name: string): ProgramSource => ({ channel: "debian", package: name });

function kubernetes(name: string, role: "server" | "node"): ProgramSpec {
  const version = { args: ["--version"], atLeast: "1.34", below: "1.35" };
  const withoutConda = kubernetesRelease(name);
  return { name, channel: "conda", package: `kubernetes-${role}=${KUBERNETES}`, withoutConda, version };
}

function containerd(name: string, versionFlag: string): ProgramSpec {
  // containerd 2.4 is due to drop the setting that gives it credentials for the sandbox image.
  const version = { args: [versionFlag], atLeast: "1.6", below: "2.4" };
  return { name, channel: "debian", package: "containerd", version };
}

function networkPlugin(name: string): ProgramSpec {
  const folders = ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"];
  const withoutConda = fromDebian("containernetworking-plugins");
  return { name, channel: "conda", package: "cni-plugins=1.3", withoutConda, folders };
}

export const CLIENT_PROGRAMS = {
  oc: {
    name: "oc",
    channel: "conda",
    package: "openshift-cli=4.20",
    withoutConda: OC_RELEASE,
    version: { args: ["version", "--client"], atLeast: "4.14" },
  },
  kubectl: {
    name: "kubectl",
    channel: "conda",
    package: `kubernetes-client=${KUBERNETES}`,
    withoutConda: kubernetesRelease("kubectl"),
    version: { args: ["version", "--client"], atLeast: "1.33", below: "1.36" },
  },
} satisfies Record<string, ProgramSpec>;

/** What the platform's images are made of. */
export const IMAGE_PROGRAMS = {
  busybox: { name: "busybox", channel: "debian", package: "busybox-static", isStatic: true },
  catatonit: {
    name: "catatonit",
    channel: "debian",
    package: "catatonit",
    isStatic: true,
    version: { args: ["--version"], atLeast: "0.1.7" },
  },
} satisfies Record<string, ProgramSpec>;

/** The further programs of the builder image and the Node.js image. */
export const BUILD_PROGRAMS = {
  buildah: {
    name: "buildah",
    channel: "conda",
    package: "buildah",
    withoutConda: { ...fromDebian("buildah"), version: { args: ["--version"], atLeast: "1.28" } },
    version: { args: ["--version"], atLeast: "1.43" },
  },
  git: {
    name: "git",
    channel: "conda",
    package: "git",
    withoutConda: {
      ...fromDebian("git"),
      folderVariables: { GIT_EXEC_PATH: "usr/lib/git-core", GIT_TEMPLATE_DIR: "usr/share/git-core/templates" },
    },
    version: { args: ["--version"], atLeast: "2.32" },
  },
  gitLfs: {
    name: "git-lfs",
    channel: "conda",
    package: "git-lfs",
    // Before 3.6.1, a repository could have one host's login sent to another (CVE-2024-53263). Debian has the fix.
    withoutConda: { ...fromDebian("git-lfs"), version: { args: ["version"], atLeast: "3.3" } },
    version: { args: ["version"], atLeast: "3.6.1" },
  },
  ssh: {
    name: "ssh",
    channel: "conda",
    package: "openssh",
    withoutConda: fromDebian("openssh-client"),
    // OpenSSH has KnownHostsCommand from 8.5.
    version: { args: ["-V"], atLeast: "8.5" },
  },
  node: {
    name: "node",
    channel: "conda",
    package: "nodejs=22",
    withoutConda: NODE_RELEASE,
    version: { args: ["--version"], atLeast: "20" },
    // Rules out a distribution's own Node.js, which is spread over many packages and has no npm in this place.
    beside: "../lib/node_modules/npm",
  },
} satisfies Record<string, ProgramSpec>;

/** What runs inside a node. */
export const NODE_PROGRAMS = {
  kubelet: kubernetes("kubelet", "node"),
  kubeProxy: kubernetes("kube-proxy", "node"),
  containerd: containerd("containerd", "--version"),
  shim: containerd("containerd-shim-runc-v2", "-v"),
  runc: {
    name: "runc",
    channel: "conda",
    package: "runc=1.4",
    withoutConda: fromDebian("runc"),
    version: { args: ["--version"], atLeast: "1.1" },
  },
  xtables: {
    name: "xtables-nft-multi",
    channel: "debian",
    package: "iptables",
    folderVariables: { XTABLES_LIBDIR: `${LIBRARIES}/xtables` },
  },
  ptp: networkPlugin("ptp"),
  hostLocal: networkPlugin("host-local"),
  loopback: networkPlugin("loopback"),
  portmap: networkPlugin("portmap"),
} satisfies Record<string, ProgramSpec>;

export const ROUTER_PROGRAMS = {
  haproxy: { name: "haproxy", channel: "debian", package: "haproxy", version: { args: ["-v"], atLeast: "2.6" } },
} satisfies Record<string, ProgramSpec>;

export const CLUSTER_PROGRAMS = {
  ...ROUTER_PROGRAMS,
  ...CLIENT_PROGRAMS,
  ...IMAGE_PROGRAMS,
  ...NODE_PROGRAMS,
  apiServer: kubernetes("kube-apiserver", "server"),
  controllerManager: kubernetes("kube-controller-manager", "server"),
  scheduler: kubernetes("kube-scheduler", "server"),
  etcd: {
    name: "etcd",
    channel: "conda",
    package: "etcd",
    withoutConda: ETCD_RELEASE,
    version: { args: ["--version"], atLeast: "3.4", below: "4" },
  },
  coredns: {
    name: "coredns",
    channel: "conda",
    package: "coredns",
    withoutConda: COREDNS_RELEASE,
    version: { args: ["-version"], atLeast: "1.8.4" },
  },
  slirp4netns: {
    name: "slirp4netns",
    channel: "conda",
    package: "slirp4netns",
    withoutConda: fromDebian("slirp4netns"),
    version: { args: ["--version"], atLeast: "1.0" },
  },
  ip: { name: "ip", channel: "debian", package: "iproute2" },
} satisfies Record<string, ProgramSpec>;

/** Only a backup needs etcdctl, which comes in etcd's package. */
export const ETCDCTL: ProgramSpec = { ...CLUSTER_PROGRAMS.etcd, name: "etcdctl", version: undefined };
