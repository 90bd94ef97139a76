import { parseQuantity } from "#core/kinds/quantity";
import { formatBytes } from "#core/support/amounts";
import { sum } from "#core/support/collections";

type Usages = { usage: { cpu: string; memory: string } }[];

export const USAGE_EVERY_MS = 15_000;
const UNKNOWN = "–";

export function cpuOf(usages: Usages): string {
  return usages.length > 0 ? `${Math.ceil(1000 * sum(usages.map(({ usage }) => parseQuantity(usage.cpu))))}m` : UNKNOWN;
}

export function memoryOf(usages: Usages): string {
  return usages.length > 0 ? formatBytes(sum(usages.map(({ usage }) => parseQuantity(usage.memory)))) : UNKNOWN;
}
