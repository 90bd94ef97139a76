import { allow, type Roles } from "#runtime/auth/roles";

export const QUOTA_ROLES: Roles = { "berth:server": [allow("patch", "", "resourcequotas/status")] };
