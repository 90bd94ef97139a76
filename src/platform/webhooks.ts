import type { ValidatingWebhook, WebhookClientConfig } from "kubernetes-types/admissionregistration/v1.js";
import type { WebhookName } from "../admission/paths.ts";
import { PROJECT_LABEL } from "../images/platform-project.ts";
import { type ResourceType, resourceType } from "../kube/objects.ts";
import { Namespaces, Pods, ServiceAccounts } from "../kube/types.ts";
import { WORKLOAD_TYPES } from "../kube/workload-types.ts";
import type { Manifest } from "./manifests.ts";

type Rule = Record<"apiGroups" | "apiVersions" | "resources" | "operations", string[]>;

const IN_PROJECTS = { matchExpressions: [{ key: PROJECT_LABEL, operator: "Exists" }] };

export function webhookManifests(clientConfig: (name: WebhookName) => WebhookClientConfig): Manifest[] {
  const webhook = (name: WebhookName, rules: Rule[], more?: Partial<ValidatingWebhook>) => ({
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
  const workloadWrites = [
    ...WORKLOAD_TYPES.map((type) => rule(type, "CREATE", "UPDATE")),
    { ...rule(Pods, "UPDATE"), resources: ["pods/ephemeralcontainers"] },
  ];
  return [
    configuration("Mutating", [
      webhook("namespaces", [rule(Namespaces, "CREATE")]),
      webhook("serviceaccounts", [rule(ServiceAccounts, "CREATE")], { namespaceSelector: IN_PROJECTS }),
    ]),
    configuration("Validating", [
      // It runs after every mutation, so it sees the images that will really be stored.
      webhook("workloads", workloadWrites, { sideEffects: "NoneOnDryRun" }),
      // Nothing can make up for this one afterwards.
      webhook("project-deletion", [rule(Namespaces, "DELETE")], {
        namespaceSelector: IN_PROJECTS,
        failurePolicy: "Fail",
        timeoutSeconds: 15,
      }),
    ]),
  ];
}

function rule({ group, version, plural }: ResourceType, ...operations: string[]): Rule {
  return { apiGroups: [group], apiVersions: [version], resources: [plural], operations };
}

function configuration(phase: "Mutating" | "Validating", webhooks: ValidatingWebhook[]): Manifest {
  const kind = `${phase}WebhookConfiguration`;
  const object = { metadata: { name: "berth" }, webhooks };
  return { type: resourceType("admissionregistration.k8s.io/v1", kind, `${kind.toLowerCase()}s`, "cluster"), object };
}
