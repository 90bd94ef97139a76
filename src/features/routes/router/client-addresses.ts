import type { Service } from "kubernetes-types/core/v1.js";
import { keyOf } from "#core/kinds/objects";

/**
 * Why no allowlist can be enforced behind this Service, if none can. kube-proxy gives the router a node's address in
 * place of the client's, so an allowlist of a private range would let everyone in.
 */
export function whyClientsAreHidden(service: Service | undefined): string | undefined {
  const { type, externalTrafficPolicy } = service?.spec ?? {};
  if (!service || (type !== "NodePort" && type !== "LoadBalancer") || externalTrafficPolicy === "Local")
    return undefined;
  const { namespace, name } = keyOf(service);
  const patch = `kubectl patch service ${name} -n ${namespace} -p '{"spec":{"externalTrafficPolicy":"Local"}}'`;
  return (
    "the router cannot see its clients' addresses, so it cannot enforce an allowlist. " +
    `A cluster admin can mend that, after which only the nodes that run a router answer: ${patch}`
  );
}
