import { compareText } from "#core/support/collections";
import { nameOf, type Scc } from "./schema.ts";
import { HARMLESS_VOLUMES } from "./stock.ts";

const USER_STRATEGIES: Scc["runAsUser"]["type"][] = ["MustRunAs", "MustRunAsRange", "MustRunAsNonRoot", "RunAsAny"];

/** The order in which a pod tries constraints. */
export function byPreference(a: Scc, b: Scc): number {
  return (b.priority ?? 0) - (a.priority ?? 0) || byStrictness(a, b);
}

export function byStrictness(a: Scc, b: Scc): number {
  const other = permissivenessOf(b);
  const difference = permissivenessOf(a)
    .map((score, index) => score - (other[index] ?? 0))
    .find(Boolean);
  return difference ?? compareText(nameOf(a), nameOf(b));
}

/** How much a constraint allows in each respect, the most significant first. */
function permissivenessOf(scc: Scc): number[] {
  const { volumes, allowedCapabilities = [], defaultAddCapabilities = [], requiredDropCapabilities = [] } = scc;
  return [
    scc.allowPrivilegedContainer,
    scc.allowHostPorts,
    scc.allowHostNetwork,
    scc.allowHostPID || scc.allowHostIPC,
    scc.allowHostDirVolumePlugin,
    !volumes?.length || volumes.some((type) => type !== "none" && !HARMLESS_VOLUMES.includes(type)),
    USER_STRATEGIES.indexOf(scc.runAsUser.type),
    scc.seLinuxContext.type === "RunAsAny",
    allowedCapabilities.includes("*"),
    !requiredDropCapabilities.includes("ALL"),
    defaultAddCapabilities.length,
    allowedCapabilities.length,
    -requiredDropCapabilities.length,
  ].map(Number);
}
