import type { PolicyRule, Subject } from "kubernetes-types/rbac/v1.js";
import type { Action, User } from "#runtime/auth/authority";
import { serviceAccountUser } from "#runtime/auth/service-account";

// Kubernetes's rules for reading roles.

/** A role binding, with the rules of its role. */
export interface ResolvedBinding {
  subjects: Subject[];
  rules: PolicyRule[];
}

export function covers(rule: PolicyRule, { verb, group, resource, subresource, name = "" }: Action): boolean {
  const has = (list: string[] = [], ...wanted: string[]) => list.some((item) => item === "*" || wanted.includes(item));
  const resources = subresource ? [`${resource}/${subresource}`, `*/${subresource}`] : [resource];
  return (
    has(rule.verbs, verb) &&
    has(rule.apiGroups, group) &&
    has(rule.resources, ...resources) &&
    (!rule.resourceNames?.length || rule.resourceNames.includes(name))
  );
}

/** Everyone whom these bindings allow an action. */
export function whoCan(bindings: ResolvedBinding[], action: Action): { users: string[]; groups: string[] } {
  const subjects = bindings.flatMap(({ subjects, rules }) =>
    rules.some((rule) => covers(rule, action)) ? subjects : [],
  );
  const users = subjects.flatMap(({ kind, name, namespace = action.namespace ?? "" }) => {
    if (kind === "ServiceAccount") return [serviceAccountUser(namespace, name).name];
    return kind === "User" ? [name] : [];
  });
  const groups = subjects.filter(({ kind }) => kind === "Group").map(({ name }) => name);
  return { users: [...new Set(users)], groups: [...new Set(groups)] };
}

export function permits(bindings: ResolvedBinding[], user: User, action: Action): boolean {
  const { users, groups } = whoCan(bindings, action);
  return users.includes(user.name) || groups.some((group) => user.groups.includes(group));
}
