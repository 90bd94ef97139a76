import { sum } from "#core/support/collections";
import type { Column } from "#runtime/api/resource";
import { admittedCondition, type Route, targetsOf } from "../route.ts";

export const COLUMNS: Column<Route>[] = [
  { name: "Host/Port", cell: hostCell },
  { name: "Path", cell: ({ spec }) => spec.path ?? "" },
  { name: "Services", cell: servicesCell },
  { name: "Port", cell: ({ spec }) => String(spec.port?.targetPort ?? "<all>") },
  {
    name: "Termination",
    cell: ({ spec: { tls } }) => [tls?.termination, tls?.insecureEdgeTerminationPolicy].filter(Boolean).join("/"),
  },
  { name: "Wildcard", cell: ({ spec }) => spec.wildcardPolicy ?? "" },
];

/** The host, or the reason if every router refused. */
function hostCell({ spec, status }: Route): string {
  const verdicts = status?.ingress ?? [];
  const admitted = verdicts.find((ingress) => admittedCondition(ingress)?.status === "True");
  return admitted?.host ?? admittedCondition(verdicts[0])?.reason ?? spec.host ?? "";
}

function servicesCell(route: Route): string {
  const targets = targetsOf(route);
  const total = sum(targets.map(({ weight = 0 }) => weight));
  if (targets.length === 1 && total > 0) return route.spec.to.name;
  return targets.map(({ name, weight = 0 }) => `${name}(${total && Math.floor((weight * 100) / total)}%)`).join(",");
}
