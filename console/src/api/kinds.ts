import type * as apps from "kubernetes-types/apps/v1.js";
import type * as core from "kubernetes-types/core/v1.js";
import { type KubeObject, resourceType } from "#core/kinds/objects";
import type { DeploymentConfig } from "#features/apps/config/schema";
import type { Build, BuildConfig } from "#features/builds/schema";
import type { HealthReview, ImageReview, TagReview } from "#features/console/schemas";
import type { ImageCheck } from "#features/retention/check/schemas";
import type { HistoryReview } from "#features/retention/history-schema";
import type { HoldReview, ImageHold } from "#features/retention/holds/schemas";
import type { Restore } from "#features/retention/restore-schema";
import type { ImagePrune, TrashPrune } from "#features/retention/schemas";
import type { StorageReview } from "#features/retention/usage-schema";
import type { Route } from "#features/routes/route";
import type { CauseReview } from "#services/diagnose/live/schema";
import type { ImageStream, ImageStreamImage, ImageStreamTag } from "#services/streams/schemas";

// The server's files for these would bring their schemas, and Node.js, into the page.

type Usage = { usage: { cpu: string; memory: string } };
export type PodMetrics = KubeObject & { containers: Usage[] };
type NodeMetrics = KubeObject & Usage;

const inProject = <T extends KubeObject>(apiVersion: string, kind: string) =>
  resourceType<T>(apiVersion, kind, `${kind.toLowerCase()}s`, "namespaced");
const inCluster = <T extends KubeObject>(apiVersion: string, kind: string) =>
  resourceType<T>(apiVersion, kind, `${kind.toLowerCase()}s`, "cluster");
const [BERTH, IMAGE, BUILD] = ["berth.dev/v1", "image.openshift.io/v1", "build.openshift.io/v1"];
const METRICS = "metrics.k8s.io/v1beta1";

export const Nodes = inCluster<core.Node>("v1", "Node");
export const Pods = inProject<core.Pod>("v1", "Pod");
export const Services = inProject<core.Service>("v1", "Service");
export const ReplicationControllers = inProject<core.ReplicationController>("v1", "ReplicationController");
export const Deployments = inProject<apps.Deployment>("apps/v1", "Deployment");
export const ReplicaSets = inProject<apps.ReplicaSet>("apps/v1", "ReplicaSet");
export const StatefulSets = inProject<apps.StatefulSet>("apps/v1", "StatefulSet");
export const DaemonSets = inProject<apps.DaemonSet>("apps/v1", "DaemonSet");
export const DeploymentConfigs = inProject<DeploymentConfig>("apps.openshift.io/v1", "DeploymentConfig");
export const Routes = inProject<Route>("route.openshift.io/v1", "Route");
export const Builds = inProject<Build>(BUILD, "Build");
export const BuildConfigs = inProject<BuildConfig>(BUILD, "BuildConfig");
export const PodUsage = resourceType<PodMetrics>(METRICS, "PodMetrics", "pods", "namespaced");
export const NodeUsage = resourceType<NodeMetrics>(METRICS, "NodeMetrics", "nodes", "cluster");

export const Projects = inCluster("project.openshift.io/v1", "Project");
export const ProjectRequests = inCluster("project.openshift.io/v1", "ProjectRequest");
export const ImageStreams = inProject<ImageStream>(IMAGE, "ImageStream");
export const ImageStreamTags = inProject<ImageStreamTag>(IMAGE, "ImageStreamTag");
export const ImageStreamImages = inProject<ImageStreamImage>(IMAGE, "ImageStreamImage");
export const ImageHolds = inProject<ImageHold>(BERTH, "ImageHold");

export const HealthReviews = inCluster<HealthReview>(BERTH, "HealthReview");
export const TagReviews = inCluster<TagReview>(BERTH, "TagReview");
export const ImageReviews = inCluster<ImageReview>(BERTH, "ImageReview");
export const ImageChecks = inCluster<ImageCheck>(BERTH, "ImageCheck");
export const HoldReviews = inCluster<HoldReview>(BERTH, "HoldReview");
export const HistoryReviews = inCluster<HistoryReview>(BERTH, "HistoryReview");
export const Restores = inCluster<Restore>(BERTH, "Restore");
export const ImagePrunes = inCluster<ImagePrune>(BERTH, "ImagePrune");
export const TrashPrunes = inCluster<TrashPrune>(BERTH, "TrashPrune");
export const StorageReviews = inCluster<StorageReview>(BERTH, "StorageReview");
export const CauseReviews = inCluster<CauseReview>(BERTH, "CauseReview");
