import { expect, test } from "vitest";
import { ROLES } from "#server/features";
import { clusterRoleOf, GRANTABLE_ROLES, OPERATOR_ROLES } from "./grantable.ts";
import { covers, whoCan } from "./rbac.ts";
import { aggregate } from "./stored-policy.ts";

const RULES = aggregate(ROLES);
const readLog = { verb: "get", group: "", resource: "pods", subresource: "log", namespace: "shop", name: "web" };
const rule = { verbs: ["get"], apiGroups: [""], resources: ["pods/log"] };

test.each([
  [{}, true],
  [{ verbs: ["*"], apiGroups: ["*"], resources: ["*"] }, true],
  [{ resources: ["*/log"] }, true],
  [{ resourceNames: ["web"] }, true],
  [{ resourceNames: ["*"] }, false],
  [{ resources: ["pods"] }, false],
  [{ resources: ["pods/*"] }, false],
  [{ verbs: ["list"] }, false],
  [{ apiGroups: ["apps"] }, false],
  [{ apiGroups: undefined, resources: undefined, nonResourceURLs: ["*"] }, false],
])("a rule with %j covers reading a pod's log: %s", (change, expected) => {
  expect(covers({ ...rule, ...change }, readLog)).toBe(expected);
});

test("service accounts are users, by default of the binding's namespace", () => {
  const subjects = [
    { kind: "ServiceAccount", name: "builder" },
    { kind: "ServiceAccount", name: "ci", namespace: "tools" },
    { kind: "Group", name: "devs" },
  ];
  const other = { subjects: [{ kind: "User", name: "eve" }], rules: [{ ...rule, verbs: ["list"] }] };
  expect(whoCan([{ subjects, rules: [rule] }, other], readLog)).toEqual({
    users: ["system:serviceaccount:shop:builder", "system:serviceaccount:tools:ci"],
    groups: ["devs"],
  });
});

test.each(GRANTABLE_ROLES)("a project's admin may give %s only if they have all its rights", (role) => {
  const actions = (RULES[clusterRoleOf(role)] ?? []).flatMap(
    ({ verbs, apiGroups: [group = ""] = [], resources = [], resourceNames }) =>
      verbs.flatMap((verb) => resources.map((resource) => ({ verb, group, resource, name: resourceNames?.[0] }))),
  );
  const lacking = actions.filter((action) => !RULES.admin?.some((rule) => covers(rule, action)));
  expect(actions).not.toEqual([]);
  expect(lacking.length > 0, JSON.stringify(lacking)).toBe(OPERATOR_ROLES.includes(role));
});
