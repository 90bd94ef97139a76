import { allow, READ, type Roles, WRITE } from "#runtime/auth/roles";

const GROUP = "route.openshift.io";

export const ROUTE_ROLES: Roles = {
  view: [allow(READ, GROUP, "routes routes/status")],
  edit: [allow(WRITE, GROUP, "routes"), allow("create", GROUP, "routes/custom-host")],
};
