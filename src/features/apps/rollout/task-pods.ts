import type { Container, EnvVar, Pod, PodSpec } from "kubernetes-types/core/v1.js";
import { containersOf } from "#core/kinds/pod-spec";
import type { Hook } from "../config/schema.ts";
import type { HookName } from "../config/spec.ts";
import {
  CONFIG_NAME,
  CUSTOM_CONTAINER,
  DEPLOYER,
  HOOK_CONTAINER,
  REVISION_NAME,
  TASK_ATTEMPT,
  TASK_OF,
  TASK_TYPE,
} from "./names.ts";
import { labelValue, taskName } from "./naming.ts";
import { configNameOf, type Revision } from "./revision.ts";

const GRACE_SECONDS = 10;

/** The container as the revision runs it, which admission may have changed from the config's. */
export function containerOf({ rc }: Revision, name: string | undefined): Container | undefined {
  return containersOf(rc.spec?.template ?? {}).find((container) => container.name === name);
}

/** A hook runs with the image, environment and identity of the application. */
export function hookPod(revision: Revision, name: HookName, { execNewPod, failurePolicy }: Hook): Pod {
  const { command, containerName, env = [], volumes = [] } = execNewPod ?? {};
  const resources = revision.spec.strategy?.resources ?? {};
  const base = containerOf(revision, containerName);
  const template = revision.rc.spec?.template?.spec;
  const isListed = ({ name }: { name: string }) => volumes.includes(name);
  const container: Container = {
    name: HOOK_CONTAINER,
    image: base?.image,
    imagePullPolicy: base?.imagePullPolicy,
    command,
    workingDir: base?.workingDir,
    env: environment(revision, [...(base?.env ?? []), ...env]),
    envFrom: base?.envFrom,
    resources: Object.keys(resources).length > 0 ? resources : base?.resources,
    securityContext: base?.securityContext,
    volumeMounts: base?.volumeMounts?.filter(isListed),
  };
  return taskPod(revision, `hook-${name}`, {
    containers: [container],
    volumes: template?.volumes?.filter(isListed),
    serviceAccountName: template?.serviceAccountName,
    automountServiceAccountToken: template?.automountServiceAccountToken,
    securityContext: template?.securityContext,
    restartPolicy: failurePolicy === "Retry" ? "OnFailure" : "Never",
  });
}

export function customPod(revision: Revision): Pod {
  const { customParams: { image, command, environment: env = [] } = {}, resources } = revision.spec.strategy ?? {};
  return taskPod(revision, "deploy", {
    containers: [{ name: CUSTOM_CONTAINER, image, command, env: environment(revision, env), resources }],
    serviceAccountName: DEPLOYER,
    restartPolicy: "Never",
  });
}

function taskPod({ rc, name, spec: { strategy }, journal }: Revision, type: string, spec: PodSpec): Pod {
  const { namespace, uid = "" } = rc.metadata ?? {};
  const { nodeSelector, tolerations, imagePullSecrets, dnsPolicy, dnsConfig, hostAliases } =
    rc.spec?.template?.spec ?? {};
  const inherited = { nodeSelector, tolerations, imagePullSecrets, dnsPolicy, dnsConfig, hostAliases };
  return {
    metadata: {
      namespace,
      name: taskName(name, type),
      labels: { ...strategy?.labels, [TASK_OF]: labelValue(name), [TASK_TYPE]: type },
      annotations: {
        ...strategy?.annotations,
        [CONFIG_NAME]: configNameOf(rc),
        [REVISION_NAME]: name,
        [TASK_ATTEMPT]: String(journal.attempt),
      },
      // Not as its controller, or the ReplicationController would disown a pod that its selector does not match.
      ownerReferences: [{ apiVersion: "v1", kind: "ReplicationController", name, uid }],
    },
    spec: { ...inherited, terminationGracePeriodSeconds: GRACE_SECONDS, ...spec },
  };
}

/** A later variable overrides an earlier one but takes its place, since values may refer to those before them. */
function environment({ rc, name }: Revision, given: EnvVar[]): EnvVar[] {
  const all = [
    ...given,
    { name: "OPENSHIFT_DEPLOYMENT_NAME", value: name },
    { name: "OPENSHIFT_DEPLOYMENT_NAMESPACE", value: rc.metadata?.namespace },
  ];
  return [...new Map(all.map((variable) => [variable.name, variable])).values()];
}
