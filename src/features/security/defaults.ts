import type { Capabilities, Container, PodSecurityContext, PodSpec } from "kubernetes-types/core/v1.js";
import { type SccLimits, seccompProfileOf } from "./limits.ts";
import type { Scc } from "./schema.ts";

/** A new pod, with what a constraint demands filled in wherever the pod is silent. */
export function withDefaults(spec: PodSpec, limits: SccLimits): PodSpec {
  const securityContext = podDefaults(spec.securityContext ?? {}, limits);
  const fill = (container: Container) => withContainerDefaults(container, securityContext, limits);
  return {
    ...spec,
    securityContext,
    containers: spec.containers.map(fill),
    initContainers: spec.initContainers?.map(fill),
  };
}

/** The defaults for an updated pod. Kubernetes lets only its new ephemeral containers be changed. */
export function withEphemeralDefaults(spec: PodSpec, before: PodSpec, limits: SccLimits): PodSpec {
  const existing = new Set(before.ephemeralContainers?.map(({ name }) => name));
  const ephemeralContainers = spec.ephemeralContainers?.map((container) =>
    existing.has(container.name) ? container : withContainerDefaults(container, spec.securityContext ?? {}, limits),
  );
  return { ...spec, ephemeralContainers };
}

function podDefaults(given: PodSecurityContext, limits: SccLimits): PodSecurityContext {
  const profile = limits.scc.seccompProfiles?.find((name) => name !== "*");
  return {
    ...given,
    fsGroup: given.fsGroup ?? limits.fsGroups?.[0]?.min,
    supplementalGroups: given.supplementalGroups ?? limits.supplementalGroups?.slice(0, 1).map(({ min }) => min),
    seLinuxOptions: given.seLinuxOptions ?? limits.seLinux,
    seccompProfile: given.seccompProfile ?? (profile ? seccompProfileOf(profile) : undefined),
  };
}

function withContainerDefaults<T extends Container>(
  container: T,
  pod: PodSecurityContext,
  { scc, uids }: SccLimits,
): T {
  const given = container.securityContext ?? {};
  const runAsUser = given.runAsUser ?? (pod.runAsUser === undefined ? uids?.min : undefined);
  const neverRoot = scc.runAsUser.type === "MustRunAsNonRoot" || (uids?.min ?? 0) > 0;
  const escalation = scc.allowPrivilegeEscalation && scc.defaultAllowPrivilegeEscalation;
  // Kubernetes refuses to turn escalation off for a privileged container.
  const mayEscalate = given.allowPrivilegeEscalation ?? (given.privileged ? undefined : escalation);
  const securityContext = {
    ...given,
    runAsUser,
    runAsNonRoot: given.runAsNonRoot ?? (neverRoot && pod.runAsNonRoot === undefined ? true : undefined),
    allowPrivilegeEscalation: mayEscalate,
    readOnlyRootFilesystem: given.readOnlyRootFilesystem ?? (scc.readOnlyRootFilesystem || undefined),
    capabilities: capabilityDefaults(given.capabilities, scc),
  };
  return Object.values(securityContext).some((value) => value !== undefined)
    ? { ...container, securityContext }
    : container;
}

function capabilityDefaults(given: Capabilities | undefined, scc: Scc): Capabilities | undefined {
  const { add = [], drop = [] } = given ?? {};
  const { defaultAddCapabilities = [], requiredDropCapabilities = [] } = scc;
  const toAdd = defaultAddCapabilities.filter((one) => !add.includes(one) && !drop.includes(one));
  const toDrop = requiredDropCapabilities.filter((one) => !isDropped(one, drop));
  if (toAdd.length + toDrop.length === 0) return given;
  const joined = (list: string[], more: string[]) => (list.length + more.length > 0 ? [...list, ...more] : undefined);
  return { add: joined(add, toAdd), drop: joined(drop, toDrop) };
}

export function isDropped(capability: string, drop: string[] = []): boolean {
  return drop.includes(capability) || drop.includes("ALL");
}
