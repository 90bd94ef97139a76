import type { ClusterRole, PolicyRule, RoleBinding, Subject } from "kubernetes-types/rbac/v1.js";
import { z } from "zod";
import { ClusterRoles, Roles } from "#core/kinds/kubernetes";
import { clusterKind, type KubeObject, LAST_APPLIED, namespacedKind } from "#core/kinds/objects";
import { unlessThrows } from "#core/support/errors";
import { sameJson } from "#core/support/json";
import { withoutNulls } from "#runtime/api/decode";
import { kindSchema, objectReference } from "#runtime/api/schema";
import { RBAC } from "#runtime/auth/roles";
import { serviceAccountOf, serviceAccountUser } from "#runtime/auth/service-account";

// The roles and bindings of authorization.openshift.io, which are an older spelling of Kubernetes' own.

const names = z.array(z.string()).optional();
/** Manifests that were half converted to Kubernetes' spelling have an `apiGroup`. */
const reference = objectReference.extend({ name: z.string().min(1), apiGroup: z.string().optional() });

const rule = z.object({
  verbs: z.array(z.string()),
  apiGroups: names,
  resources: names,
  resourceNames: names,
  nonResourceURLs: names,
  attributeRestrictions: z.looseObject({}).optional().describe("A rule that has any allows nothing, and is dropped."),
});

const subjectFields = z.object({
  subjects: z
    .array(reference.extend({ kind: z.enum(["User", "Group", "ServiceAccount", "SystemUser", "SystemGroup"]) }))
    .optional(),
  userNames: names.describe("If this or groupNames is given, they count in place of the subjects."),
  groupNames: names,
});

export const roleSchema = kindSchema("A view of the Role of rbac.authorization.k8s.io that has this name.", {
  rules: z.array(rule).optional(),
});

export const clusterRoleSchema = kindSchema("A view of the ClusterRole of rbac.authorization.k8s.io of this name.", {
  rules: z.array(rule).optional(),
  aggregationRule: z.looseObject({}).optional(),
});

export const bindingSchema = kindSchema("A view of the binding of rbac.authorization.k8s.io that has this name.", {
  ...subjectFields.shape,
  roleRef: reference.describe("A Role if it has a namespace, and otherwise a ClusterRole."),
});

export type OpenShiftRole = z.infer<typeof clusterRoleSchema>;
export type OpenShiftBinding = z.infer<typeof bindingSchema>;
type SubjectFields = z.infer<typeof subjectFields>;
/** A Role or a ClusterRole of Kubernetes. */
export type RbacRole = Omit<ClusterRole, "kind">;
export type RbacBinding = Omit<RoleBinding, "kind">;

export const AUTHORIZATION_V1 = "authorization.openshift.io/v1";
export const OpenShiftRoles = namespacedKind<OpenShiftRole>(AUTHORIZATION_V1, "Role");
export const OpenShiftClusterRoles = clusterKind<OpenShiftRole>(AUTHORIZATION_V1, "ClusterRole");
export const OpenShiftRoleBindings = namespacedKind<OpenShiftBinding>(AUTHORIZATION_V1, "RoleBinding");
export const OpenShiftClusterRoleBindings = clusterKind<OpenShiftBinding>(AUTHORIZATION_V1, "ClusterRoleBinding");

type Warn = (text: string) => void;

export function toRbacRole({ metadata, rules, aggregationRule }: OpenShiftRole, warn: Warn): RbacRole {
  if (rules?.some((one) => one.attributeRestrictions))
    warn("a rule with attributeRestrictions allows nothing, and is dropped");
  return { metadata, aggregationRule, rules: rules?.flatMap(toRbacRules) };
}

/** Kubernetes needs a rule's groups spelled out, and keeps resources and URLs in separate rules. */
function toRbacRules({ attributeRestrictions, nonResourceURLs, ...sent }: z.infer<typeof rule>): PolicyRule[] {
  if (attributeRestrictions) return [];
  const { verbs, apiGroups = [], resources = [], resourceNames = [] } = sent;
  const forUrls = nonResourceURLs?.length ? [{ verbs, nonResourceURLs }] : [];
  if (forUrls.length > 0 && [...apiGroups, ...resources, ...resourceNames].length === 0) return forUrls;
  const allowsAll = !sent.apiGroups && sameJson([verbs, resources, resourceNames, forUrls], [["*"], ["*"], [], []]);
  return [{ ...sent, apiGroups: apiGroups.length > 0 ? apiGroups : [allowsAll ? "*" : ""] }, ...forUrls];
}

export function fromRbacRole({ metadata, rules, aggregationRule }: RbacRole): OpenShiftRole {
  return { metadata, rules: rules ?? [], aggregationRule: aggregationRule && { ...aggregationRule } };
}

/** Converts a binding to Kubernetes' form. For an update, `current` is the binding as it was shown. */
export function toRbacBinding(sent: OpenShiftBinding, warn: Warn, current?: OpenShiftBinding): RbacBinding {
  const { metadata, roleRef } = sent;
  if (roleRef.kind === Roles.kind && !roleRef.namespace)
    warn(`roleRef has no namespace, so it means the ClusterRole ${roleRef.name}, whatever its kind`);
  return {
    metadata,
    roleRef: { apiGroup: RBAC, kind: roleRef.namespace ? Roles.kind : ClusterRoles.kind, name: roleRef.name },
    subjects: subjectsOf(current ? intendedSubjects(sent, current) : sent, metadata?.namespace, warn),
  };
}

/**
 * OpenShift shows a name with a colon as a SystemUser or a SystemGroup. `oc adm prune auth` never prunes those, and
 * drops them from a binding that it prunes of someone else, so here they stay Users and Groups.
 */
export function fromRbacBinding({ metadata, roleRef, subjects = [] }: RbacBinding): OpenShiftBinding {
  return {
    metadata,
    roleRef: { name: roleRef.name, namespace: roleRef.kind === Roles.kind ? metadata?.namespace : undefined },
    subjects: subjects.map(({ kind, name, namespace }) =>
      kind === "User" || kind === "Group" ? { kind, name } : { kind: "ServiceAccount", namespace, name },
    ),
    ...namesOf(subjects, metadata?.namespace),
  };
}

/** The subjects as user and group names. A service account's namespace defaults to the binding's. */
export function namesOf(subjects: Subject[], bindingNamespace = ""): { userNames?: string[]; groupNames?: string[] } {
  const groups = subjects.filter(({ kind }) => kind === "Group").map(({ name }) => name);
  const users = subjects
    .filter(({ kind }) => kind !== "Group")
    .map(({ kind, name, namespace }) =>
      kind === "User" ? name : serviceAccountUser(namespace || bindingNamespace, name).name,
    );
  return { userNames: users.length > 0 ? users : undefined, groupNames: groups.length > 0 ? groups : undefined };
}

function subjectsOf(
  { subjects = [], userNames, groupNames }: SubjectFields,
  bindingNamespace: string | undefined,
  warn: Warn,
) {
  const listed = subjects.map(({ kind, namespace, name }): Subject => {
    return kind === "ServiceAccount" ? { kind, namespace, name } : { kind: kind.replace(/^System/, ""), name };
  });
  if (!userNames && !groupNames) return listed;
  const named = [...(userNames ?? []).map(userSubject), ...(groupNames ?? []).map((name) => ({ kind: "Group", name }))];
  if (listed.length > 0 && !sameJson(namesOf(listed, bindingNamespace), namesOf(named, bindingNamespace)))
    warn("subjects is ignored, since userNames or groupNames is given and differs from it");
  return named;
}

function userSubject(user: string): Subject {
  const account = serviceAccountOf(user);
  return account ? { kind: "ServiceAccount", ...account } : { kind: "User", name: user };
}

const SUBJECT_FIELDS = subjectFields.keyof().options;

/**
 * A binding is shown with its subjects in both spellings, and an update carries along the one that its author left
 * alone. If that one counted, someone who was taken out of the other would keep the role.
 */
function intendedSubjects(sent: OpenShiftBinding, current: OpenShiftBinding): SubjectFields {
  const changed = SUBJECT_FIELDS.filter((field) => !sameJson(sent[field], current[field]));
  if (changed.length === 0) return { subjects: current.subjects };
  const manifest = lastApplied(sent);
  if (manifest) {
    const stated = SUBJECT_FIELDS.filter((field) => manifest[field]);
    const agrees = [...stated, ...changed].every((field) => sameJson(sent[field], manifest[field]));
    if (agrees && (stated.length > 0 || !sameJson(manifest, lastApplied(current)))) return manifest;
  }
  const { subjects, userNames, groupNames } = sent;
  if (sameJson(changed, ["subjects"])) return { subjects };
  return changed.includes("subjects") || (!userNames && !groupNames) ? sent : { userNames, groupNames };
}

function lastApplied({ metadata }: KubeObject): SubjectFields | undefined {
  return unlessThrows(() => subjectFields.parse(withoutNulls(JSON.parse(metadata?.annotations?.[LAST_APPLIED] ?? ""))));
}
