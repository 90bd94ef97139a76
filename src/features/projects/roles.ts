import { MASTERS } from "#runtime/auth/authority";
import { allow, RBAC, READ, type Roles, SUPERUSER, WRITE } from "#runtime/auth/roles";
import { STREAM_ROLES } from "#services/streams/roles";

const IMAGE = "image.openshift.io";
const AUTHORIZATION = "authorization.openshift.io";

/** `oc adm new-project` asks whether its admin has this right, and names none of their groups. */
const getProject = allow("get", "project.openshift.io", "projects");

const registryViewer = [
  getProject,
  allow("get", "", "namespaces"),
  allow("get", IMAGE, "imagestreams/layers"),
  ...(STREAM_ROLES.view ?? []),
];
const registryEditor = [
  ...registryViewer,
  allow("update", IMAGE, "imagestreams/layers"),
  allow(`${READ} ${WRITE}`, "", "serviceaccounts secrets"),
  ...(STREAM_ROLES.edit ?? []),
];

export const PROJECT_ROLES: Roles = {
  view: [getProject],
  "registry-viewer": registryViewer,
  "registry-editor": registryEditor,
  "registry-admin": [
    ...registryEditor,
    allow("delete", "berth.dev", "projects"),
    allow(`${READ} ${WRITE}`, RBAC, "roles rolebindings"),
    allow(`get list ${WRITE}`, AUTHORIZATION, "roles rolebindings"),
    allow("create", AUTHORIZATION, "localresourceaccessreviews"),
    allow("create", "authorization.k8s.io", "localsubjectaccessreviews"),
  ],
  sudoer: [allow("impersonate", "", "users", SUPERUSER), allow("impersonate", "", "groups", MASTERS)],
  // Beyond `view`. It leaves out the configurations of webhooks, since the paths of Berth's are passwords.
  "cluster-reader": [
    allow(READ, "", "nodes nodes/status persistentvolumes persistentvolumes/status podtemplates componentstatuses"),
    allow(READ, RBAC, "roles rolebindings clusterroles clusterrolebindings"),
    allow("get list", AUTHORIZATION, "roles rolebindings clusterroles clusterrolebindings"),
    allow("create", AUTHORIZATION, "localresourceaccessreviews resourceaccessreviews"),
    allow("create", "authorization.k8s.io", "subjectaccessreviews localsubjectaccessreviews"),
    allow(READ, "user.openshift.io", "users groups"),
    allow(READ, IMAGE, "images"),
    allow(READ, "security.openshift.io", "securitycontextconstraints"),
    allow("get list", "metrics.k8s.io", "nodes"),
    allow(READ, "admissionregistration.k8s.io", "validatingadmissionpolicies validatingadmissionpolicybindings"),
    allow(READ, "apiextensions.k8s.io", "customresourcedefinitions"),
    allow(READ, "apiregistration.k8s.io", "apiservices"),
    allow(READ, "certificates.k8s.io", "certificatesigningrequests"),
    allow(READ, "coordination.k8s.io", "leases"),
    allow(READ, "events.k8s.io", "events"),
    allow(READ, "networking.k8s.io", "ingressclasses"),
    allow(READ, "node.k8s.io", "runtimeclasses"),
    allow(READ, "scheduling.k8s.io", "priorityclasses"),
    allow(READ, "storage.k8s.io", "storageclasses csidrivers csinodes volumeattachments"),
  ],
};
