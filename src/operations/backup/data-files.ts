// Which files of a data directory a backup has. All others are made anew at each start, or are the store.

/** The certificate authority, and the administrator's token. */
export const KEY_FILES = ["tls", "access.json"];

/** The key that signs the tokens of service accounts. A cluster that starts without it makes another. */
export const SIGNING_KEY = "cluster/pki/service-accounts.key";

export const ETCD_FOLDER = "cluster/etcd";
/** Saved in place of `ETCD_FOLDER` when etcd is running. */
export const ETCD_SNAPSHOT = "cluster/etcd.snapshot";

export const CLUSTER_FILES = [
  ...["settings.json", "pki", "images", "volumes", "nodes"].map((name) => `cluster/${name}`),
  "sample.json",
];

export const ALL_FILES = [...KEY_FILES, ...CLUSTER_FILES, ETCD_FOLDER, ETCD_SNAPSHOT];

const NODE_SYSTEM_FOLDERS = [
  "etc",
  "opt/berth",
  "opt/containerd",
  "var/lib/containerd",
  "var/lib/kubelet",
  "var/lib/cni",
  "var/log",
];
const REBUILT_ON_NODE = new RegExp(`^cluster/nodes/[^/]+/((?!root$)[^/]+|root/(${NODE_SYSTEM_FOLDERS.join("|")}))$`);

/** Whether a node makes this path again. Of a node's files, a backup has only those of hostPath volumes. */
export function isRebuilt(path: string): boolean {
  return REBUILT_ON_NODE.test(path);
}

/** Volumes and nodes' files keep their owners. Berth's own files belong to whoever restores them. */
export function keepsItsOwner(path: string): boolean {
  return /^cluster\/(volumes|nodes)\//.test(path);
}
