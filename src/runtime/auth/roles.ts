import type { PolicyRule, Subject } from "kubernetes-types/rbac/v1.js";
import { PLATFORM_PROJECT, SHARED_PROJECT } from "#core/images/projects";

// Berth's roles, to which each feature adds the rules for its own kinds. A cluster is given them as ClusterRoles; alone,
// the server evaluates them itself.

export const RBAC = "rbac.authorization.k8s.io";
const IMAGE = "image.openshift.io";
const APPS = "apps.openshift.io";
const BUILD = "build.openshift.io";
const TEMPLATE = "template.openshift.io";
const PROJECT = "project.openshift.io";
const ROUTE = "route.openshift.io";
const AUTHORIZATION = "authorization.openshift.io";
const BERTH = "berth.dev";
export const READ = "get list watch";
export const WRITE = "create update patch delete deletecollection";

export function allow(verbs: string, group: string, resources: string, names?: string): PolicyRule {
  return {
    verbs: verbs.split(" "),
    apiGroups: [group],
    resources: resources.split(" "),
    resourceNames: names?.split(" "),
  };
}

const pull = allow("get", IMAGE, "imagestreams/layers");
const push = allow("get update", IMAGE, "imagestreams/layers");

/** Rules by the name of their role. */
export type Roles = Record<string, PolicyRule[]>;

/** Kubernetes folds Berth's rules into these roles: view into edit and cluster-reader, and edit into admin. */
export const AGGREGATED = ["view", "edit", "admin", "cluster-reader"];

export function mergeRoles(all: Roles[]): Roles {
  const merged: Roles = {};
  for (const [name, rules] of all.flatMap(Object.entries)) merged[name] = [...(merged[name] ?? []), ...rules];
  return merged;
}

export const STOCK_ROLES: Roles = {
  "system:image-puller": [pull],
  "system:image-pusher": [push],
  "system:image-builder": [push, allow("create", IMAGE, "imagestreams")],
  "system:build-strategy-docker": [allow("create", BUILD, "builds/docker builds/optimizeddocker")],
  "system:build-strategy-source": [allow("create", BUILD, "builds/source")],
  "system:webhook": [allow("create", BUILD, "buildconfigs/webhooks")],
  // For the pod of a Custom strategy, and for tagImages hooks.
  "system:deployer": [
    allow(`${READ} update patch delete`, "", "replicationcontrollers"),
    allow("get update patch", "", "replicationcontrollers/scale"),
    allow(`${READ} create`, "", "pods"),
    allow("get", "", "pods/log"),
    allow("create list", "", "events"),
    allow("create update", IMAGE, "imagestreamtags"),
  ],
  "system:image-pruner": [
    allow("prune", BERTH, "images trash"),
    allow("get list delete", IMAGE, "images"),
    allow("get list", IMAGE, "imagestreams"),
    allow("update", IMAGE, "imagestreams/status"),
    // All that `oc adm prune images` lists.
    allow("list", APPS, "deploymentconfigs"),
    allow("list", BUILD, "buildconfigs builds"),
    allow("list", "", "pods replicationcontrollers limitranges"),
    allow("list", "apps", "daemonsets deployments replicasets statefulsets"),
    allow("list", "batch", "jobs cronjobs"),
  ],
  "shared-resource-viewer": [
    pull,
    allow(READ, IMAGE, "imagestreams imagestreamtags imagetags imagestreamimages"),
    allow(READ, TEMPLATE, "templates"),
  ],
  "berth:metrics-reader": [allow("get", IMAGE, "registry/metrics")],
  "self-provisioner": [allow("create", PROJECT, "projectrequests")],
  // Kubernetes can only grant these cluster-wide. The server checks each call again, against the project it concerns.
  "berth:basic-user": [
    allow(`${READ} update patch delete`, PROJECT, "projects"),
    allow("list", PROJECT, "projectrequests"),
    allow("get", "user.openshift.io", "users", "~"),
    allow("create", AUTHORIZATION, "subjectaccessreviews localsubjectaccessreviews"),
    allow("create list delete", BERTH, "grants"),
    allow("create", BERTH, "imagenamereviews causereviews"),
    allow("create", BERTH, "consolelinks healthreviews storagereviews tagreviews imagereviews"),
  ],
  "berth:router": [
    allow("list watch", ROUTE, "routes"),
    allow("patch", ROUTE, "routes/status"),
    allow("list watch", "discovery.k8s.io", "endpointslices"),
    allow("list watch", "", "services"),
  ],
  "berth:server": [
    // A reference to an image may stand in an object of any kind.
    allow(READ, "*", "*"),
    allow("create", "authentication.k8s.io", "tokenreviews selfsubjectreviews"),
    allow("create", "authorization.k8s.io", "subjectaccessreviews"),
    allow(WRITE, "", "namespaces serviceaccounts secrets replicationcontrollers pods events"),
    allow("delete", "apps", "replicasets"),
    allow("delete", BUILD, "builds"),
    allow("create", "", "serviceaccounts/token podtemplates"),
    allow("update", APPS, "deploymentconfigs/finalizers"),
    // For volumes.
    allow("create update delete", "", "persistentvolumes persistentvolumes/status"),
    // For image triggers.
    allow("patch", "apps", "deployments statefulsets daemonsets"),
    allow("patch", "batch", "cronjobs"),
    // For the default bindings of projects, and for grants.
    allow("create update delete", RBAC, "rolebindings clusterrolebindings"),
    allow("bind", RBAC, "clusterroles", "admin edit view system:deployer"),
    allow("bind", RBAC, "clusterroles", "system:image-puller system:image-pusher system:image-builder"),
    allow("bind", RBAC, "clusterroles", "system:image-pruner berth:metrics-reader"),
    // For OpenShift's views of roles and bindings. No narrower rule covers every extra that a user may have.
    allow("impersonate", "", "users groups serviceaccounts"),
    allow("impersonate", "authentication.k8s.io", "*"),
  ],
  view: [allow("get list", "metrics.k8s.io", "pods"), pull],
  edit: [push],
  admin: [
    allow("update patch delete", BERTH, "projects"),
    allow("grant", BERTH, "roles"),
    allow("create", AUTHORIZATION, "localresourceaccessreviews"),
    allow("create", "authorization.k8s.io", "localsubjectaccessreviews"),
    allow(`get list ${WRITE}`, AUTHORIZATION, "roles rolebindings"),
  ],
};

/** The user names of the server and the router in the local cluster. */
export const SERVER_USER = "berth:server";
export const ROUTER_USER = "berth:router";

/** Whom the role `sudoer` may impersonate. */
export const SUPERUSER = "system:admin";

/** As in OpenShift, the group of people, as against service accounts. */
export const PEOPLE = "system:authenticated:oauth";

/** A role binding that Berth installs. With no namespace, it is a ClusterRoleBinding. */
export interface StockBinding {
  name: string;
  role: string;
  subjects: Subject[];
  namespace?: string;
  /** The cluster's owner may change its subjects. */
  editable?: boolean;
}

const user = (name: string): Subject => ({ apiGroup: RBAC, kind: "User", name });
const group = (name: string): Subject => ({ apiGroup: RBAC, kind: "Group", name });

export const BINDINGS: StockBinding[] = [
  { name: "berth:server", role: "berth:server", subjects: [user(SERVER_USER)] },
  { name: "berth:router", role: "berth:router", subjects: [user(ROUTER_USER)] },
  { name: "berth:basic-users", role: "berth:basic-user", subjects: [group("system:authenticated")] },
  ...["system:openshift:scc:restricted-v2", "system:openshift:scc:restricted-v3"].map((role) => ({
    name: role,
    role,
    subjects: [group("system:authenticated")],
  })),
  { name: "self-provisioners", role: "self-provisioner", subjects: [group(PEOPLE)], editable: true },
  ...["system:build-strategy-docker", "system:build-strategy-source"].map((role) => ({
    name: `${role}-binding`,
    role,
    subjects: [group("system:authenticated")],
    editable: true,
  })),
  // A Git host has no account. It authenticates with the secret in the webhook's URL.
  {
    name: "system:webhooks",
    role: "system:webhook",
    subjects: [group("system:authenticated"), group("system:unauthenticated")],
    editable: true,
  },
  {
    name: "shared-resource-viewers",
    role: "shared-resource-viewer",
    subjects: [group("system:authenticated")],
    namespace: SHARED_PROJECT,
  },
  {
    name: "berth:platform-pullers",
    role: "system:image-puller",
    subjects: [group("system:serviceaccounts"), user("berth:node-puller")],
    namespace: PLATFORM_PROJECT,
  },
];
