import type { z } from "zod";
import { type Scc, sccSchema } from "./schema.ts";

type Fields = z.input<typeof sccSchema>;

/** The types of volume that reach nothing of the node's. */
export const HARMLESS_VOLUMES = [
  ...["configMap", "csi", "downwardAPI", "emptyDir", "ephemeral"],
  ...["image", "persistentVolumeClaim", "projected", "secret"],
];

const restricted: Fields = {
  runAsUser: { type: "MustRunAsRange" },
  seLinuxContext: { type: "MustRunAs" },
  fsGroup: { type: "MustRunAs" },
  requiredDropCapabilities: ["KILL", "MKNOD", "SETUID", "SETGID"],
  volumes: HARMLESS_VOLUMES,
};

const anyUser: Fields = {
  ...restricted,
  runAsUser: { type: "RunAsAny" },
  fsGroup: { type: "RunAsAny" },
  requiredDropCapabilities: ["MKNOD"],
};

function stock(name: string, description: string, fields: Fields): Scc {
  const metadata = { name, annotations: { "kubernetes.io/description": description } };
  return sccSchema.parse({ metadata, users: [], groups: [], ...fields });
}

/** The constraints that every cluster has, with the settings that OpenShift gives them. */
export const STOCK_SCCS: Scc[] = [
  stock("restricted-v2", "The default: a UID of the project's, no capabilities, and nothing of the node's.", {
    ...restricted,
    allowPrivilegeEscalation: false,
    requiredDropCapabilities: ["ALL"],
    allowedCapabilities: ["NET_BIND_SERVICE"],
    seccompProfiles: ["runtime/default"],
  }),
  stock("restricted", "Like restricted-v2, but setuid programs work and most default capabilities stay.", restricted),
  stock("nonroot", "Like restricted, with any UID but root's.", {
    ...restricted,
    runAsUser: { type: "MustRunAsNonRoot" },
    fsGroup: { type: "RunAsAny" },
  }),
  stock("anyuid", "Any UID and GID, root's too, but nothing of the node's.", {
    ...anyUser,
    priority: 10,
    groups: ["system:cluster-admins"],
  }),
  stock("hostmount-anyuid", "Like anyuid, with the node's files. Whoever has it can take over the node.", {
    ...anyUser,
    allowHostDirVolumePlugin: true,
    volumes: [...HARMLESS_VOLUMES, "hostPath", "nfs"],
  }),
  stock("privileged", "Everything. Whoever has it can take over the node.", {
    runAsUser: { type: "RunAsAny" },
    seLinuxContext: { type: "RunAsAny" },
    allowPrivilegedContainer: true,
    allowHostDirVolumePlugin: true,
    allowHostNetwork: true,
    allowHostPorts: true,
    allowHostPID: true,
    allowHostIPC: true,
    allowedCapabilities: ["*"],
    allowedUnsafeSysctls: ["*"],
    seccompProfiles: ["*"],
    volumes: ["*"],
    users: ["system:admin"],
    groups: ["system:cluster-admins", "system:nodes", "system:masters"],
  }),
];

/** For the pods that the server makes of Builds, and no others. It is not stored, so nobody can be granted it. */
export const BUILD_SCC: Scc = stock("berth-build", "Root with just enough to make a user namespace.", {
  ...anyUser,
  seLinuxContext: { type: "RunAsAny" },
  allowPrivilegeEscalation: false,
  requiredDropCapabilities: ["ALL"],
  allowedCapabilities: ["SETUID", "SETGID", "SETFCAP"],
  seccompProfiles: ["*"],
  volumes: ["configMap", "emptyDir", "projected", "secret"],
});
