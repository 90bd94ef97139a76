import type { Cluster } from "#core/kube/cluster";
import type { Feature } from "#runtime/api/feature";
import type { ServerDependencies } from "./services.ts";

// The installer reads this list too, so nothing is loaded before a server needs it.

type Load<D> = () => Promise<{ feature(dependencies: D): Feature | Promise<Feature> }>;

/** A feature, with the API groups that a cluster must forward to Berth for it. */
interface FeatureEntry {
  groups: string[];
  start(dependencies: ServerDependencies): Promise<Feature>;
}

export const FEATURES: FeatureEntry[] = [
  always(() => import("#features/projects/index"), "project.openshift.io"),
  always(() => import("#features/users/index"), "user.openshift.io", "authorization.openshift.io", "berth.dev"),
  withCluster(() => import("#features/apps/index"), "apps.openshift.io"),
  withCluster(() => import("#features/builds/index"), "build.openshift.io"),
  withCluster(() => import("#features/metrics/index")),
  withCluster(() => import("#features/routes/index"), "route.openshift.io"),
  withCluster(() => import("#features/volumes/index")),
  always(() => import("#services/streams/index"), "image.openshift.io"),
  always(() => import("#features/retention/index"), "berth.dev"),
  always(() => import("#features/templates/index"), "template.openshift.io"),
  always(() => import("#features/console/index"), "berth.dev"),
  always(() => import("#features/security/index"), "security.openshift.io"),
  always(() => import("#features/admission/index"), "berth.dev"),
];

/** Each of these gets an APIService. */
export const GROUPS = [...new Set(FEATURES.flatMap(({ groups }) => groups))];

function always(load: Load<ServerDependencies>, ...groups: string[]): FeatureEntry {
  return { groups, start: async (dependencies) => (await load()).feature(dependencies) };
}

function withCluster(load: Load<ServerDependencies & { cluster: Cluster }>, ...groups: string[]): FeatureEntry {
  return {
    groups,
    start: async ({ cluster, ...rest }) => (cluster ? (await load()).feature({ ...rest, cluster }) : {}),
  };
}
