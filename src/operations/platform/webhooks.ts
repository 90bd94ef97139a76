import type {
  MutatingWebhook,
  ValidatingWebhook,
  WebhookClientConfig,
} from "kubernetes-types/admissionregistration/v1.js";
import { PROJECT_LABEL } from "#core/images/projects";
import {
  Deployments,
  Ingresses,
  Jobs,
  Namespaces,
  Pods,
  ReplicaSets,
  ReplicationControllers,
  ServiceAccounts,
  Services,
} from "#core/kinds/kubernetes";
import { type ResourceType, resourceType } from "#core/kinds/objects";
import { TRIGGERABLE_KINDS, TRIGGERS_ANNOTATION, WORKLOAD_TYPES } from "#core/kinds/workloads";
import type { WebhookName } from "#features/admission/paths";
import { UNIDLE_TARGETS } from "#features/idling/protocol";
import { SCC_ANNOTATION } from "#features/security/schema";
import type { KubeManifest } from "./kube-manifest.ts";
import { WARNING_TRIGGERS } from "./warning-triggers.ts";

type Rule = Record<"apiGroups" | "apiVersions" | "resources" | "operations", string[]>;

export const IN_PROJECTS = { matchExpressions: [{ key: PROJECT_LABEL, operator: "Exists" }] };
const OUTSIDE_PROJECTS = { matchExpressions: [{ key: PROJECT_LABEL, operator: "DoesNotExist" }] };

/** For a webhook whose work no controller can do later. It fails closed, so it applies to projects only. */
const FAIL_CLOSED = { namespaceSelector: IN_PROJECTS, failurePolicy: "Fail", timeoutSeconds: 15 };

/** Matches a change of images or SCC only, so one of labels or finalizers goes through while Berth is down. */
const CHANGES_WHAT_RUNS = {
  name: "changes-what-runs",
  expression: `
    ['containers', 'initContainers', 'ephemeralContainers'].exists(list, list in object.spec && (
      !(list in oldObject.spec) || object.spec[list].map(c, c.image) != oldObject.spec[list].map(c, c.image)))
    || object.metadata.?annotations[?'${SCC_ANNOTATION}'] != oldObject.metadata.?annotations[?'${SCC_ANNOTATION}']`,
};

const HAS_TRIGGERS = {
  name: "has-triggers",
  expression: `has(object.metadata.annotations) && '${TRIGGERS_ANNOTATION}' in object.metadata.annotations`,
};

/** Spares most workloads the round trip: a stream's name has no slash, and a Deployment's ReplicaSet is left alone. */
const MAY_NAME_A_STREAM = {
  name: "may-name-a-stream",
  expression: `
    !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind != 'CronJob')
    && ['containers', 'initContainers'].exists(list, list in object.spec.template.spec
      && object.spec.template.spec[list].exists(c, has(c.image) && !c.image.contains('/')))`,
};

const LISTS_NEW_TARGETS = {
  name: "lists-new-targets",
  expression: `
    object.metadata.?annotations[?'${UNIDLE_TARGETS}'].hasValue() && (oldObject == null
    || object.metadata.?annotations[?'${UNIDLE_TARGETS}'] != oldObject.metadata.?annotations[?'${UNIDLE_TARGETS}'])`,
};

const NOT_A_MASTER = { name: "not-a-master", expression: "!('system:masters' in request.userInfo.groups)" };

/** It reads no warnings, and writes its default roles while Berth is still starting. */
const NOT_THE_API_SERVER = {
  name: "not-the-api-server",
  expression: "request.userInfo.username != 'system:apiserver'",
};

const MAY_LACK_ROUTE_RIGHTS = [
  {
    name: "changes-routes",
    expression:
      "oldObject == null || object.spec != oldObject.spec || object.metadata.?annotations != oldObject.metadata.?annotations",
  },
  {
    name: "lacks-a-right",
    expression: `
      !authorizer.group('route.openshift.io').resource('routes').subresource('custom-host')
        .namespace(request.namespace).check('create').allowed()
      || !authorizer.group('').resource('secrets').namespace(request.namespace).check('get').allowed()`,
  },
];

export function webhookManifests(clientConfig: (name: WebhookName) => WebhookClientConfig): KubeManifest[] {
  const webhook = (name: WebhookName, rules: Rule[], more?: Partial<MutatingWebhook>) => ({
    name: `${name}.berth.dev`,
    clientConfig: clientConfig(name),
    rules,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    // A controller does the same a moment later, so the cluster need not wait for a server that is down.
    failurePolicy: "Ignore",
    timeoutSeconds: 3,
    ...more,
  });
  const podChanges = { ...rule(Pods, "UPDATE"), resources: ["pods", "pods/ephemeralcontainers"] };
  const podAccess = { ...rule(Pods, "CONNECT"), resources: ["pods/exec", "pods/attach"] };
  const ingressWrites = { ...rule(Ingresses, "CREATE", "UPDATE"), resources: ["ingresses", "ingresses/status"] };
  const workloadWrites = [
    ...WORKLOAD_TYPES.filter(({ kind }) => kind !== Pods.kind).map((type) => rule(type, "CREATE", "UPDATE")),
    podChanges,
  ];
  const triggerableUpdates = WORKLOAD_TYPES.filter(({ kind }) => TRIGGERABLE_KINDS.includes(kind)).map((type) =>
    rule(type, "UPDATE"),
  );
  const templateWrites = [Deployments, ReplicaSets, ReplicationControllers, Jobs].map((type) =>
    rule(type, "CREATE", "UPDATE"),
  );
  // Changes have an entry of their own, so that the API server evaluates no condition for a new pod.
  const forPods = (name: WebhookName, more: Partial<MutatingWebhook>) => [
    webhook(name, [rule(Pods, "CREATE")], { ...FAIL_CLOSED, ...more }),
    webhook(name, [podChanges], {
      ...FAIL_CLOSED,
      name: `changed-${name}.berth.dev`,
      matchConditions: [CHANGES_WHAT_RUNS],
    }),
  ];
  return [
    configuration("Mutating", [
      webhook("namespaces", [rule(Namespaces, "CREATE")]),
      webhook("serviceaccounts", [rule(ServiceAccounts, "CREATE")], { namespaceSelector: IN_PROJECTS }),
      webhook("triggers", triggerableUpdates, { namespaceSelector: IN_PROJECTS, matchConditions: [HAS_TRIGGERS] }),
      webhook("template-names", templateWrites, {
        namespaceSelector: IN_PROJECTS,
        matchConditions: [MAY_NAME_A_STREAM],
        sideEffects: "NoneOnDryRun",
      }),
      // This webhook is called again if another one then adds a container.
      ...forPods("pod-defaults", { sideEffects: "NoneOnDryRun", reinvocationPolicy: "IfNeeded" }),
    ]),
    configuration("Validating", [
      // A validating webhook runs after every mutation, so it sees the images that will really be stored.
      webhook("workloads", workloadWrites, { sideEffects: "NoneOnDryRun" }),
      webhook("workloads", [rule(Pods, "CREATE")], {
        name: "other-pods.berth.dev",
        namespaceSelector: OUTSIDE_PROJECTS,
        sideEffects: "NoneOnDryRun",
      }),
      ...forPods("pod-rules", { sideEffects: "NoneOnDryRun" }),
      webhook("pod-access", [podAccess], { ...FAIL_CLOSED, matchConditions: [NOT_A_MASTER] }),
      // A write of a Service's status can change its annotations too.
      webhook("idling", [{ ...rule(Services, "CREATE", "UPDATE"), resources: ["services", "services/status"] }], {
        ...FAIL_CLOSED,
        matchConditions: [LISTS_NEW_TARGETS],
      }),
      // It is called only for a writer who may lack a right, so an outage refuses no project's editor.
      webhook("ingresses", [ingressWrites], {
        ...FAIL_CLOSED,
        matchConditions: MAY_LACK_ROUTE_RIGHTS,
      }),
      ...WARNING_TRIGGERS.map(({ name, types, expression, outsideProjects }) =>
        webhook(
          "warnings",
          types.map((type) => rule(type, "CREATE", "UPDATE")),
          {
            name: `${name}-warnings.berth.dev`,
            namespaceSelector: outsideProjects ? OUTSIDE_PROJECTS : IN_PROJECTS,
            matchConditions: [NOT_THE_API_SERVER, { name: "may-get-a-warning", expression }],
            timeoutSeconds: 1,
          },
        ),
      ),
      webhook("project-deletion", [rule(Namespaces, "DELETE")], FAIL_CLOSED),
    ]),
  ];
}

function rule({ group, version, plural }: ResourceType, ...operations: string[]): Rule {
  return { apiGroups: [group], apiVersions: [version], resources: [plural], operations };
}

function configuration(phase: "Mutating" | "Validating", webhooks: ValidatingWebhook[]): KubeManifest {
  const kind = `${phase}WebhookConfiguration`;
  const object = { metadata: { name: "berth" }, webhooks };
  return { type: resourceType("admissionregistration.k8s.io/v1", kind, `${kind.toLowerCase()}s`, "cluster"), object };
}
