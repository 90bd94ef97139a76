import { qualifiedName } from "../kube/objects.ts";
import { ObjectTable } from "../store/objects.ts";
import { type Group, Groups, type UserObject, Users, type UserToken, UserTokens } from "./schemas.ts";

export const userTable = new ObjectTable<UserObject>(qualifiedName(Users));
export const groupTable = new ObjectTable<Group>(qualifiedName(Groups));
export const tokenTable = new ObjectTable<UserToken>(qualifiedName(UserTokens));
