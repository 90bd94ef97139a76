import { type KubeObject, qualifiedName } from "#core/kinds/objects";
import { ObjectTable } from "#core/store/objects";
import { type Group, Groups, type UserObject, Users, type UserToken, UserTokens } from "./schemas.ts";

export const userTable = new ObjectTable<UserObject>(qualifiedName(Users));
export const groupTable = new ObjectTable<Group>(qualifiedName(Groups));
export const tokenTable = new ObjectTable<UserToken>(qualifiedName(UserTokens));
/** A security context constraint may name its users itself, with no binding. */
export const sccTable = new ObjectTable<KubeObject & { users?: string[] }>(
  "securitycontextconstraints.security.openshift.io",
);
