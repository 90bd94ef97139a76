import type { PolicyRule, Subject } from "kubernetes-types/rbac/v1.js";
import { PLATFORM_PROJECT } from "../images/platform-project.ts";
import { resourceType } from "../kube/objects.ts";
import { RoleBindings } from "../kube/types.ts";
import type { Manifest } from "./manifests.ts";

const RBAC = "rbac.authorization.k8s.io";
const ClusterRoles = resourceType(`${RBAC}/v1`, "ClusterRole", "clusterroles", "cluster");
const ClusterRoleBindings = resourceType(`${RBAC}/v1`, "ClusterRoleBinding", "clusterrolebindings", "cluster");

const IMAGE = "image.openshift.io";
const APPS = "apps.openshift.io";
const PROJECT = "project.openshift.io";
const BERTH = "berth.dev";
const READ = "get list watch";
const WRITE = "create update patch delete deletecollection";

function allow(verbs: string, group: string, resources: string, names?: string): PolicyRule {
  return {
    verbs: verbs.split(" "),
    apiGroups: [group],
    resources: resources.split(" "),
    resourceNames: names?.split(" "),
  };
}

const pull = allow("get", IMAGE, "imagestreams/layers");
const push = allow("get update", IMAGE, "imagestreams/layers");

/** Kubernetes folds these into its own roles: view into edit, and edit into admin. */
const AGGREGATED: Record<string, PolicyRule[]> = {
  view: [
    pull,
    allow(READ, IMAGE, "imagestreams imagestreams/status imagestreamtags imagestreamimages"),
    allow(READ, APPS, "deploymentconfigs deploymentconfigs/status deploymentconfigs/scale deploymentconfigs/log"),
  ],
  edit: [
    push,
    allow(WRITE, IMAGE, "imagestreams imagestreamtags"),
    allow(WRITE, APPS, "deploymentconfigs deploymentconfigs/scale"),
    allow("create", APPS, "deploymentconfigs/instantiate deploymentconfigs/rollback"),
  ],
  admin: [allow("update patch delete", BERTH, "projects"), allow("prune", BERTH, "images trash")],
};

const ROLES: Record<string, PolicyRule[]> = {
  "system:image-puller": [pull],
  "system:image-pusher": [push],
  "system:image-builder": [push, allow("create", IMAGE, "imagestreams")],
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
    allow("get list", IMAGE, "images imagestreams"),
    allow("list", APPS, "deploymentconfigs"),
    allow("list", "", "pods replicationcontrollers"),
  ],
  "self-provisioner": [allow("create", PROJECT, "projectrequests")],
  // Kubernetes can only grant these cluster-wide. The server checks each call again, against the project it concerns.
  "berth:basic-user": [
    allow(`${READ} update patch delete`, PROJECT, "projects"),
    allow("list", PROJECT, "projectrequests"),
    allow("get", "user.openshift.io", "users", "~"),
    allow("create", "authorization.openshift.io", "subjectaccessreviews"),
    allow("create", BERTH, "imageprunes trashprunes holdreviews"),
  ],
  "berth:server": [
    // A reference to an image may stand in an object of any kind.
    allow(READ, "*", "*"),
    allow("create", "authentication.k8s.io", "tokenreviews"),
    allow("create", "authorization.k8s.io", "subjectaccessreviews"),
    allow(WRITE, "", "namespaces serviceaccounts secrets replicationcontrollers pods events"),
    allow("create", "", "serviceaccounts/token podtemplates"),
    allow("update", APPS, "deploymentconfigs/finalizers"),
    // For image triggers.
    allow("patch", "apps", "deployments statefulsets daemonsets"),
    allow("patch", "batch", "cronjobs"),
    allow("create", RBAC, "rolebindings"),
    allow("bind", RBAC, "clusterroles", "admin system:image-puller system:image-builder system:deployer"),
  ],
};

const user = (name: string): Subject => ({ apiGroup: RBAC, kind: "User", name });
const group = (name: string): Subject => ({ apiGroup: RBAC, kind: "Group", name });

export function rbacManifests(): Manifest[] {
  return [
    ...Object.entries(ROLES).map(([name, rules]) => role(name, rules)),
    ...Object.entries(AGGREGATED).map(([into, rules]) =>
      role(`berth:aggregate-to-${into}`, rules, { [`${RBAC}/aggregate-to-${into}`]: "true" }),
    ),
    binding("berth:server", "berth:server", [user("berth:server")]),
    binding("berth:basic-users", "berth:basic-user", [group("system:authenticated")]),
    binding(
      "berth:platform-pullers",
      "system:image-puller",
      [group("system:serviceaccounts"), user("berth:node-puller")],
      PLATFORM_PROJECT,
    ),
  ];
}

function role(name: string, rules: PolicyRule[], labels?: Record<string, string>): Manifest {
  const object = { metadata: { name, labels }, rules };
  return { type: ClusterRoles, object };
}

function binding(name: string, roleName: string, subjects: Subject[], namespace?: string): Manifest {
  const roleRef = { apiGroup: RBAC, kind: "ClusterRole", name: roleName };
  const object = { metadata: { name, namespace }, roleRef, subjects };
  return { type: namespace ? RoleBindings : ClusterRoleBindings, object };
}
