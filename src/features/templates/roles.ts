import { allow, READ, type Roles, WRITE } from "#runtime/auth/roles";

const GROUP = "template.openshift.io";

export const TEMPLATE_ROLES: Roles = {
  view: [allow(READ, GROUP, "templates")],
  edit: [allow(WRITE, GROUP, "templates"), allow("create", GROUP, "processedtemplates")],
};
