import type * as apps from "kubernetes-types/apps/v1.js";
import type * as core from "kubernetes-types/core/v1.js";
import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import type * as rbac from "kubernetes-types/rbac/v1.js";
import { resourceType } from "./objects.ts";

export const Namespaces = resourceType<core.Namespace>("v1", "Namespace", "namespaces", "cluster");
export const Nodes = resourceType<core.Node>("v1", "Node", "nodes", "cluster");
export const ConfigMaps = resourceType<core.ConfigMap>("v1", "ConfigMap", "configmaps", "namespaced");
export const Events = resourceType<core.Event>("v1", "Event", "events", "namespaced");
export const Pods = resourceType<core.Pod>("v1", "Pod", "pods", "namespaced");
export const PodTemplates = resourceType<core.PodTemplate>("v1", "PodTemplate", "podtemplates", "namespaced");
export const Secrets = resourceType<core.Secret>("v1", "Secret", "secrets", "namespaced");
export const Services = resourceType<core.Service>("v1", "Service", "services", "namespaced");
export const EndpointSlices = resourceType<EndpointSlice>(
  "discovery.k8s.io/v1",
  "EndpointSlice",
  "endpointslices",
  "namespaced",
);
export const ServiceAccounts = resourceType<core.ServiceAccount>(
  "v1",
  "ServiceAccount",
  "serviceaccounts",
  "namespaced",
);
export const ReplicationControllers = resourceType<core.ReplicationController>(
  "v1",
  "ReplicationController",
  "replicationcontrollers",
  "namespaced",
);
export const Roles = resourceType<rbac.Role>("rbac.authorization.k8s.io/v1", "Role", "roles", "namespaced");
export const RoleBindings = resourceType<rbac.RoleBinding>(
  "rbac.authorization.k8s.io/v1",
  "RoleBinding",
  "rolebindings",
  "namespaced",
);
export const ClusterRoles = resourceType<rbac.ClusterRole>(
  "rbac.authorization.k8s.io/v1",
  "ClusterRole",
  "clusterroles",
  "cluster",
);
export const ClusterRoleBindings = resourceType<rbac.ClusterRoleBinding>(
  "rbac.authorization.k8s.io/v1",
  "ClusterRoleBinding",
  "clusterrolebindings",
  "cluster",
);
export const PersistentVolumes = resourceType<core.PersistentVolume>(
  "v1",
  "PersistentVolume",
  "persistentvolumes",
  "cluster",
);
export const PersistentVolumeClaims = resourceType<core.PersistentVolumeClaim>(
  "v1",
  "PersistentVolumeClaim",
  "persistentvolumeclaims",
  "namespaced",
);
export const Deployments = resourceType<apps.Deployment>("apps/v1", "Deployment", "deployments", "namespaced");
export const DaemonSets = resourceType<apps.DaemonSet>("apps/v1", "DaemonSet", "daemonsets", "namespaced");
