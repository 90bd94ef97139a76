import { allow, READ, type Roles, WRITE } from "#runtime/auth/roles";

const GROUP = "build.openshift.io";

export const BUILD_ROLES: Roles = {
  view: [allow(READ, GROUP, "buildconfigs builds builds/log")],
  edit: [
    allow(WRITE, GROUP, "buildconfigs builds"),
    allow(
      "create",
      GROUP,
      "buildconfigs/instantiate buildconfigs/instantiatebinary buildconfigs/webhooks builds/clone",
    ),
  ],
};
