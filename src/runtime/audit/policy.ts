import { SYSTEM_USER } from "#runtime/auth/authority";
import { ROUTER_USER, SERVER_USER } from "#runtime/auth/roles";
import type { AuditEvent, ObjectRef } from "./event.ts";

// Which requests are recorded. `isAudited` decides; kube-apiserver's policy only spares it most of the others.

const CHANGES = ["create", "update", "patch", "delete", "deletecollection"];
const SHELLS = ["exec", "attach"];
const TUNNELS = ["portforward", "proxy"];

/** The service accounts of kube-controller-manager. Any other account in kube-system may be someone's login. */
const CONTROLLERS = [
  ...["generic-garbage-collector", "horizontal-pod-autoscaler", "persistent-volume-binder", "pod-garbage-collector"],
  ...["root-ca-cert-publisher", "legacy-service-account-token-cleaner"],
  ...[
    ...["attachdetach", "certificate", "clusterrole-aggregation", "cronjob", "daemon-set", "deployment", "disruption"],
    ...["endpoint", "endpointslice", "endpointslicemirroring", "ephemeral-volume", "expand", "job", "namespace"],
    ...["node", "pv-protection", "pvc-protection", "replicaset", "replication", "resource-claim", "resourcequota"],
    ...["service-account", "service-cidrs", "statefulset", "ttl", "ttl-after-finished"],
  ].map((name) => `${name}-controller`),
];

/** The parts of Kubernetes and of Berth, whose work only follows from what others have asked for. */
const COMPONENTS = [
  ...["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:kube-proxy"],
  ...[SYSTEM_USER.name, ROUTER_USER, "berth:dns"],
  // An installation's server and router.
  ...["berth", "router"].map((name) => `system:serviceaccount:openshift-image-registry:${name}`),
  ...CONTROLLERS.map((name) => `system:serviceaccount:kube-system:${name}`),
];
const NODES = "system:nodes";
const ACCOUNTS = "system:serviceaccounts";

const HEARTBEATS = [
  { group: "", resources: ["events"] },
  { group: "events.k8s.io", resources: ["events"] },
  { group: "coordination.k8s.io", resources: ["leases"] },
];

/** Kinds that are created only to get an answer. */
const REVIEW_GROUPS = ["authentication.k8s.io", "authorization.k8s.io"];
const OWN_REVIEWS = /^(\w+reviews|imagechecks|storechecks|processedtemplates)\.(berth\.dev|\w+\.openshift\.io)$/;

/** People have one half of the log to themselves. Service accounts and anonymous callers have the other. */
export const SHARES = ["people", "others"] as const;
export type Share = (typeof SHARES)[number];

export function shareOf(username: string): Share {
  return username.startsWith("system:") && username !== "system:admin" ? "others" : "people";
}

export function isAudited({ verb, user, objectRef }: Pick<AuditEvent, "verb" | "user" | "objectRef">): boolean {
  if (!objectRef) return false;
  const { apiGroup = "", resource, subresource = "" } = objectRef;
  const { username, groups = [] } = user;
  if (apiGroup === "" && SHELLS.includes(subresource)) return true;
  if (username === SERVER_USER || COMPONENTS.includes(username) || groups.includes(NODES)) return false;
  if (apiGroup === "" && (resource === "secrets" || TUNNELS.includes(subresource))) return true;
  if (groups.includes(ACCOUNTS) && isHeartbeat(objectRef)) return false;
  return CHANGES.includes(verb) && !REVIEW_GROUPS.includes(apiGroup) && !OWN_REVIEWS.test(`${resource}.${apiGroup}`);
}

function isHeartbeat({ apiGroup = "", resource }: ObjectRef): boolean {
  return HEARTBEATS.some(({ group, resources }) => group === apiGroup && resources.includes(resource));
}

const core = (...resources: string[]) => [{ group: "", resources }];
const ofAnyKind = (subresources: string[]) => core(...subresources.map((name) => `*/${name}`));
/** A request that may last for hours is recorded as it starts, and not again. */
const AT_START = { level: "Metadata", omitStages: ["ResponseComplete", "Panic"] };

/** The first rule that matches counts. Berth's own user is not left out, since it also forwards others' requests. */
export const API_SERVER_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { ...AT_START, resources: ofAnyKind(SHELLS) },
    { level: "None", users: COMPONENTS },
    { level: "None", userGroups: [NODES] },
    { level: "None", userGroups: [ACCOUNTS], resources: HEARTBEATS },
    { level: "None", resources: REVIEW_GROUPS.map((group) => ({ group })) },
    { ...AT_START, resources: ofAnyKind(TUNNELS) },
    { ...AT_START, verbs: ["watch"], resources: core("secrets") },
    { level: "Metadata", resources: core("secrets") },
    { level: "Metadata", verbs: CHANGES },
  ],
};
