import { expect, test, vi } from "vitest";
import { LAST_APPLIED } from "#core/kinds/objects";
import { fromRbacBinding, toRbacBinding, toRbacRole } from "./openshift-rbac.ts";

const user = (name) => ({ kind: "User", name });
const group = (name) => ({ kind: "Group", name });
const roleRef = { name: "edit" };
const metadata = { namespace: "shop", name: "editors" };
const applied = (manifest) => ({ ...metadata, annotations: manifest && { [LAST_APPLIED]: JSON.stringify(manifest) } });

test.each([
  [{ subjects: [{ kind: "SystemUser", name: "system:admin" }] }, [user("system:admin")]],
  [{ subjects: [{ kind: "SystemGroup", name: "system:authenticated" }] }, [group("system:authenticated")]],
  [{ subjects: [{ kind: "User", name: "a", namespace: "shop" }] }, [user("a")]],
  [{ userNames: ["a"], groupNames: ["g"] }, [user("a"), group("g")]],
  [{ userNames: ["system:serviceaccount:ci:bot"] }, [{ kind: "ServiceAccount", namespace: "ci", name: "bot" }]],
])("%j binds %j", (fields, subjects) => {
  expect(toRbacBinding({ metadata, roleRef, ...fields }, expect.unreachable).subjects).toEqual(subjects);
});

test.each([[["b"]], [[]]])("userNames %j count in place of the subjects, with a warning", (userNames) => {
  const warn = vi.fn();
  expect(toRbacBinding({ roleRef, subjects: [user("a")], userNames }, warn).subjects).toEqual(userNames.map(user));
  expect(warn).toHaveBeenCalledWith(expect.stringContaining("subjects is ignored"));
});

test("a roleRef means a Role only if it has a namespace, and comes back as it was sent", () => {
  for (const [namespace, kind] of [
    [undefined, "ClusterRole"],
    ["shop", "Role"],
  ]) {
    const converted = toRbacBinding({ metadata, roleRef: { name: "r", namespace } }, expect.unreachable);
    expect([converted.roleRef.kind, fromRbacBinding(converted).roleRef]).toEqual([kind, { name: "r", namespace }]);
  }
});

// The binding has the users a and b, and the group g. Each row is a change, and the manifests applied before and now.
test.each([
  ["nothing", {}, "a b g"],
  ["the subjects alone", { subjects: [user("a")] }, "a"],
  ["the subjects, by removing them", { subjects: undefined }, ""],
  ["the users alone", { userNames: ["a"] }, "a g"],
  ["both spellings", { subjects: [user("b")], userNames: ["b"], groupNames: undefined }, "b"],
  ["the names, by leaving them out", { userNames: undefined, groupNames: undefined }, "a b g"],
  [
    "a manifest, to subjects",
    { subjects: [user("c")], userNames: undefined },
    "c",
    { userNames: ["a", "b"] },
    { subjects: [user("c")] },
  ],
  ["a manifest, to names", { subjects: undefined, userNames: ["c"] }, "c", { subjects: [] }, { userNames: ["c"] }],
  [
    "a manifest, to nobody",
    { userNames: undefined, groupNames: undefined },
    "",
    { userNames: ["a", "b"], groupNames: ["g"] },
    {},
  ],
  ["the subjects, by hand after an apply", { subjects: [user("a")] }, "a", { userNames: ["a", "b"] }],
  [
    "the names, by leaving them out after an apply",
    { userNames: undefined, groupNames: undefined },
    "a b g",
    { subjects: [user("c")] },
  ],
  [
    "nothing, by applying again a manifest whose names overrule its subjects",
    { subjects: [user("c")] },
    "a b g",
    { subjects: [user("c")], userNames: ["a", "b"], groupNames: ["g"] },
  ],
])("an update that changes %s", (_, change, expected, before?, after = before) => {
  const subjects = [user("a"), user("b"), group("g")];
  const current = fromRbacBinding({ metadata: applied(before), roleRef, subjects });
  const updated = toRbacBinding({ ...current, ...change, metadata: applied(after) }, () => undefined, current);
  expect(updated.subjects.map(({ name }) => name).join(" ")).toBe(expected);
});

const [verbs, resources] = [["get"], ["pods"]];
test.each([
  [{ verbs, resources }, [{ verbs, resources, apiGroups: [""] }]],
  [{ verbs: ["*"], resources: ["*"] }, [{ verbs: ["*"], resources: ["*"], apiGroups: ["*"] }]],
  [{ verbs: ["*"], resources: ["*"], apiGroups: [] }, [{ verbs: ["*"], resources: ["*"], apiGroups: [""] }]],
  [{ verbs, resources: [], nonResourceURLs: ["/x"] }, [{ verbs, nonResourceURLs: ["/x"] }]],
  [
    { verbs, resources, nonResourceURLs: ["/x"] },
    [
      { verbs, resources, apiGroups: [""] },
      { verbs, nonResourceURLs: ["/x"] },
    ],
  ],
  [{ verbs, resources, attributeRestrictions: { kind: "IsPersonalSubjectAccessReview" } }, []],
])("the rule %j becomes %j", (rule, rules) => {
  expect(toRbacRole({ rules: [rule] }, () => undefined).rules).toEqual(rules);
});
