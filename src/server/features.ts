import type { Cluster } from "#core/kube/cluster";
import { APP_ROLES } from "#features/apps/roles";
import { BUILD_ROLES } from "#features/builds/roles";
import { COPY_ROLES } from "#features/copies/roles";
import { IDLING_ROLES } from "#features/idling/roles";
import { IMPORT_RECORD_ROLES } from "#features/import-records/roles";
import { INGRESS_ROLES } from "#features/ingress/roles";
import { OAUTH_ROLES } from "#features/oauth/roles";
import { PROJECT_ROLES } from "#features/projects/roles";
import { QUOTA_ROLES } from "#features/quotas/roles";
import { RETENTION_ROLES } from "#features/retention/roles";
import { ROUTE_ROLES } from "#features/routes/roles";
import { SECURITY_ROLES } from "#features/security/roles";
import { SERVICE_CA_ROLES } from "#features/service-ca/roles";
import { TEMPLATE_ROLES } from "#features/templates/roles";
import type { Feature } from "#runtime/api/feature";
import { mergeRoles, type Roles, STOCK_ROLES } from "#runtime/auth/roles";
import { STREAM_ROLES } from "#services/streams/roles";
import type { ServerDependencies } from "./services.ts";

// The installer reads this list too, so no feature is loaded before a server needs it.

type Load<D> = () => Promise<{ feature(dependencies: D): Feature | Promise<Feature> }>;

/** A feature, with the API groups that a cluster must forward to Berth for it, and the rules that it adds to roles. */
interface FeatureEntry {
  groups: string[];
  roles: Roles;
  load(hasCluster: boolean): Promise<StartFeature>;
}

export type StartFeature = (dependencies: ServerDependencies) => Feature | Promise<Feature>;

const FEATURES: FeatureEntry[] = [
  always(() => import("#features/projects/index"), ["project.openshift.io"], PROJECT_ROLES),
  always(() => import("#features/users/index"), ["user.openshift.io", "authorization.openshift.io", "berth.dev"]),
  always(() => import("#features/oauth/index"), ["oauth.openshift.io"], OAUTH_ROLES),
  withCluster(() => import("#features/apps/index"), ["apps.openshift.io"], APP_ROLES),
  withCluster(() => import("#features/builds/index"), ["build.openshift.io"], BUILD_ROLES),
  withCluster(() => import("#features/metrics/index"), []),
  withCluster(() => import("#features/routes/index"), ["route.openshift.io"], ROUTE_ROLES),
  withCluster(() => import("#features/idling/index"), ["berth.dev"], IDLING_ROLES),
  withCluster(() => import("#features/ingress/index"), [], INGRESS_ROLES),
  withCluster(() => import("#features/volumes/index"), []),
  always(() => import("#services/streams/index"), ["image.openshift.io"], STREAM_ROLES),
  always(() => import("#features/retention/index"), ["berth.dev"], RETENTION_ROLES),
  withCluster(() => import("#features/copies/index"), ["berth.dev"], COPY_ROLES),
  always(() => import("#features/templates/index"), ["template.openshift.io"], TEMPLATE_ROLES),
  always(() => import("#features/import-records/index"), ["berth.dev"], IMPORT_RECORD_ROLES),
  withCluster(() => import("#features/catalogue/index"), []),
  always(() => import("#features/console/index"), ["berth.dev"]),
  always(() => import("#features/audit/index"), ["berth.dev"]),
  always(() => import("#features/security/index"), ["security.openshift.io"], SECURITY_ROLES),
  withCluster(() => import("#features/service-ca/index"), [], SERVICE_CA_ROLES),
  always(() => import("#features/admission/index"), ["berth.dev"]),
  withCluster(() => import("#features/quotas/index"), [], QUOTA_ROLES),
];

/** Each of these gets an APIService. */
export const GROUPS = [...new Set(FEATURES.flatMap(({ groups }) => groups))];

export const ROLES = mergeRoles([STOCK_ROLES, ...FEATURES.map(({ roles }) => roles)]);

/** Loads the code of the features, and gives them in the order in which they start. */
export function loadFeatures(hasCluster: boolean): Promise<StartFeature[]> {
  return Promise.all(FEATURES.map(({ load }) => load(hasCluster)));
}

function always(load: Load<ServerDependencies>, groups: string[], roles: Roles = {}): FeatureEntry {
  return { groups, roles, load: async () => (await load()).feature };
}

function withCluster(
  load: Load<ServerDependencies & { cluster: Cluster }>,
  groups: string[],
  roles: Roles = {},
): FeatureEntry {
  return {
    groups,
    roles,
    async load(hasCluster) {
      const loaded = hasCluster ? await load() : undefined;
      return ({ cluster, ...rest }) => (loaded && cluster ? loaded.feature({ ...rest, cluster }) : {});
    },
  };
}
