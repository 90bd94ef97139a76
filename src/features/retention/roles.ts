import { allow, READ, type Roles, WRITE } from "#runtime/auth/roles";

const GROUP = "berth.dev";

export const RETENTION_ROLES: Roles = {
  view: [allow(READ, GROUP, "imageholds")],
  edit: [allow(WRITE, GROUP, "imageholds")],
  admin: [allow("prune", GROUP, "images trash")],
  // Each of these checks its caller again, against the project that it concerns.
  "berth:basic-user": [
    allow("create", GROUP, "deploymentprunes buildprunes historyreviews restores imagepurges"),
    allow("create", GROUP, "imageprunes trashprunes holdreviews"),
    allow("create", GROUP, "referencereviews imagechecks"),
  ],
};
