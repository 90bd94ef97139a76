import { isIP } from "node:net";
import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import { formatKey } from "#core/kinds/objects";
import { uniqueBy } from "#core/support/collections";
import { MAX_WEIGHT } from "../weights.ts";
import type { ParsedRoute } from "./parsed-route.ts";

export const SERVICE_LABEL = "kubernetes.io/service-name";

/** One ready pod of a Route. */
export interface BackendServer {
  /** The namespace and name of the Service that it stands behind. */
  readonly service: string;
  readonly address: string;
  readonly port: number;
  readonly weight: number;
}

/** Each pod's weight if there is one Service. With less, a hash of the client's address would spread unevenly. */
const EQUAL_WEIGHT = 16;

export function serviceOf({ metadata }: EndpointSlice): string {
  return formatKey({ namespace: metadata?.namespace, name: metadata?.labels?.[SERVICE_LABEL] ?? "" });
}

/** Each Service gets its share of the traffic, however many pods it has. */
export function serversOf(parsed: ParsedRoute, slices: ReadonlyMap<string, EndpointSlice[]>): BackendServer[] {
  const groups = uniqueBy(parsed.services, ({ key }) => key).flatMap(({ key: service }) => {
    const pods = readyPods(slices.get(service) ?? [], parsed.targetPort);
    const weight = parsed.services.reduce((total, each) => total + (each.key === service ? each.weight : 0), 0);
    return pods.length > 0 ? [{ service, pods, share: weight / pods.length }] : [];
  });
  const largest = Math.max(...groups.map(({ share }) => share));
  const scale = (groups.length > 1 ? MAX_WEIGHT : EQUAL_WEIGHT) / largest;
  return groups.flatMap(({ service, pods, share }) => {
    const weight = share > 0 ? Math.max(1, Math.round(share * scale)) : 0;
    return pods.map(({ address, port }) => ({ service, address, port, weight }));
  });
}

function readyPods(
  slices: EndpointSlice[],
  targetPort: ParsedRoute["targetPort"],
): Pick<BackendServer, "address" | "port">[] {
  // A Service with both families lists each pod twice.
  const family = slices.some(({ addressType }) => addressType === "IPv4") ? 4 : 6;
  const pods = slices.flatMap((slice) => {
    const port = portOf(slice, targetPort);
    if (!port) return [];
    return (slice.endpoints ?? []).flatMap(({ addresses: [address = ""], conditions }) =>
      conditions?.ready !== false && isIP(address) === family ? [{ address, port }] : [],
    );
  });
  return slices.length > 1 ? uniqueBy(pods, ({ address, port }) => `${address} ${port}`) : pods;
}

function portOf({ ports }: EndpointSlice, wanted: ParsedRoute["targetPort"]): number | undefined {
  const tcp = (ports ?? []).filter(({ protocol = "TCP" }) => protocol === "TCP");
  if (wanted === undefined) return tcp[0]?.port;
  const found = tcp.find(({ name, port }) => name === wanted || String(port) === String(wanted));
  // For a Service's one unnamed port, `oc expose` writes its target, which may be the name of a container's port.
  return (found ?? (typeof wanted === "string" ? tcp.find(({ name }) => !name) : undefined))?.port;
}
