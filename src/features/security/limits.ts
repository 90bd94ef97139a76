import type { SELinuxOptions, SeccompProfile } from "kubernetes-types/core/v1.js";
import type { ProjectRanges } from "./ranges.ts";
import type { IdRange, Scc } from "./schema.ts";

/** A constraint's strategies as they apply in one project. What is undefined is not limited. */
export interface SccLimits {
  scc: Scc;
  uids?: IdRange;
  fsGroups?: IdRange[];
  supplementalGroups?: IdRange[];
  seLinux?: SELinuxOptions;
}

export function limitsOf(scc: Scc, project: ProjectRanges): SccLimits {
  const groups = ({ type, ranges }: Scc["fsGroup"], otherwise: IdRange[]) =>
    type === "MustRunAs" ? (ranges?.length ? ranges : otherwise) : undefined;
  const { type, seLinuxOptions } = scc.seLinuxContext;
  // As in OpenShift, the only fsGroup that a project's range gives is its first ID.
  const firstGroup = project.groups.slice(0, 1).map(({ min }) => ({ min, max: min }));
  return {
    scc,
    uids: uidsOf(scc.runAsUser, project),
    fsGroups: groups(scc.fsGroup, firstGroup),
    supplementalGroups: groups(scc.supplementalGroups, project.groups),
    seLinux: type === "MustRunAs" ? { ...seLinuxOptions, level: seLinuxOptions?.level || project.level } : undefined,
  };
}

function uidsOf({ type, uid, uidRangeMin, uidRangeMax }: Scc["runAsUser"], { uids }: ProjectRanges) {
  if (type === "MustRunAs" && uid !== undefined) return { min: uid, max: uid };
  return type === "MustRunAsRange" ? { min: uidRangeMin ?? uids.min, max: uidRangeMax ?? uids.max } : undefined;
}

export function allowsVolume({ volumes, allowHostDirVolumePlugin }: Scc, type: string): boolean {
  // As in OpenShift, the flag decides this one, whatever the list says.
  if (type === "hostPath") return allowHostDirVolumePlugin;
  return !volumes?.length || volumes.includes("*") || volumes.includes(type);
}

/** The profile that a constraint's name for it, such as `runtime/default`, stands for. */
export function seccompProfileOf(name: string): SeccompProfile {
  if (name.startsWith("localhost/")) return { type: "Localhost", localhostProfile: name.slice("localhost/".length) };
  return { type: name === "unconfined" ? "Unconfined" : "RuntimeDefault" };
}
