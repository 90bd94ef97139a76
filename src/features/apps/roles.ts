import { allow, READ, type Roles, WRITE } from "#runtime/auth/roles";

const GROUP = "apps.openshift.io";

export const APP_ROLES: Roles = {
  view: [
    allow(READ, GROUP, "deploymentconfigs deploymentconfigs/status deploymentconfigs/scale deploymentconfigs/log"),
  ],
  edit: [
    allow(WRITE, GROUP, "deploymentconfigs deploymentconfigs/scale"),
    allow("create", GROUP, "deploymentconfigs/instantiate deploymentconfigs/rollback"),
  ],
  // To have them tried again after an outage.
  "berth:server": [allow("patch", "apps", "replicasets"), allow("patch", "batch", "jobs")],
};
