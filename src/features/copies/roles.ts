import { allow, READ, type Roles } from "#runtime/auth/roles";

export const COPY_ROLES: Roles = { view: [allow(READ, "berth.dev", "imagecopies")] };
