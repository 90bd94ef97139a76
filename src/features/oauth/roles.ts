import { allow, type Roles } from "#runtime/auth/roles";

const OAUTH = "oauth.openshift.io";

/** The server lets each user reach only their own tokens. */
export const OAUTH_ROLES: Roles = {
  "berth:basic-user": [
    allow("get list delete", OAUTH, "useroauthaccesstokens"),
    allow("delete", OAUTH, "oauthaccesstokens"),
  ],
};
