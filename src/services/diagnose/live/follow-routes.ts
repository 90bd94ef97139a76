import type { Service } from "kubernetes-types/core/v1.js";
import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import { EndpointSlices, Services } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { sh } from "#core/support/shell";
import { followPods, podsIn } from "./follow-pods.ts";
import { followConfig, followDeployment } from "./follow-workloads.ts";
import { type DiagnosedCondition, typeOf } from "./kinds.ts";
import { argumentFor, type DiagnosisScope, type InferredFault } from "./scope.ts";

interface Backend {
  name: string;
  weight?: number;
}

/** The fields of a Route that a diagnosis reads. */
export interface DiagnosedRoute extends KubeObject {
  spec?: { to?: Backend; alternateBackends?: Backend[]; port?: { targetPort?: string | number } };
  status?: { ingress?: { routerName?: string; conditions?: DiagnosedCondition[] }[] | null };
}

export async function followRoute(scope: DiagnosisScope, route: DiagnosedRoute): Promise<void> {
  const admissions = (route.status?.ingress ?? []).flatMap(({ routerName, conditions = [] }) =>
    conditions.filter(({ type }) => type === "Admitted").map((condition) => ({ routerName, ...condition })),
  );
  if (!admissions.some(({ status }) => status === "True")) {
    scope.faults.push({
      about: route,
      cause: "route-not-admitted",
      says: admissions.length > 0 ? "the router has rejected the route" : "no router has taken up the route",
      evidence: admissions.map(({ routerName, reason, message }) => `router ${routerName}: ${reason}: ${message}`),
    });
    return;
  }
  const { to, alternateBackends = [] } = route.spec ?? {};
  for (const backend of [to, ...alternateBackends]) {
    if (backend && backend.weight !== 0) await followBackend(scope, route, backend.name);
  }
}

async function followBackend(scope: DiagnosisScope, route: DiagnosedRoute, name: string): Promise<void> {
  const { reader } = scope;
  const { namespace } = keyOf(route);
  const client = scope.clientFor(route);
  const addFault = (says: string, more: Partial<InferredFault>) =>
    void scope.faults.push({ about: route, cause: "no-endpoints", says, evidence: [], ...more });

  const service = await reader.find(Services, { namespace, name });
  if (service === null)
    return addFault(`the route's service ${name} does not exist`, { fix: sh`${client} get services` });
  const allSlices = await reader.list(EndpointSlices, { namespace });
  if (!service || !allSlices) return;

  const slices = allSlices.filter(({ metadata }) => metadata?.labels?.["kubernetes.io/service-name"] === name);
  const serving = slices.filter(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false));
  if (serving.length === 0) {
    const selector = Object.entries(service.spec?.selector ?? {}).map(([key, value]) => `${key}=${value}`);
    const hasPods = selector.length > 0 && (await followSelected(scope, service));
    return addFault(`the route's service ${name} ${hasPods ? "has no ready pod" : "selects no pod"}`, {
      symptom: true,
      evidence: [`service ${name} has the selector ${selector.join(",") || "<none>"}`],
      fix: sh`${client} get pods --show-labels`,
    });
  }
  const wanted = route.spec?.port?.targetPort;
  if (wanted === undefined || serving.some((slice) => hasPort(slice, wanted))) return;
  const ports = serving.flatMap(({ ports }) => ports ?? []).map((port) => `${port.name || "<unnamed>"} (${port.port})`);
  addFault(`the route's service ${name} has no port ${wanted}`, {
    evidence: [`service ${name} has the ports ${[...new Set(ports)].join(", ")}`],
    advice: "Make the route's targetPort the name of a port of the service, or the number of the pods' port.",
    fix: sh`${client} edit ${argumentFor(route)}`,
  });
}

/** Follows the pods that a service selects, or else what should have made some. Says whether there were any. */
async function followSelected(scope: DiagnosisScope, service: Service): Promise<boolean> {
  const { namespace } = keyOf(service);
  const selector = Object.entries(service.spec?.selector ?? {});
  const isSelected = ({ metadata }: KubeObject = {}) =>
    selector.every(([key, value]) => metadata?.labels?.[key] === value);
  if (await followPods(scope, (await podsIn(scope, namespace)).filter(isSelected))) return true;

  const followers = { Deployment: followDeployment, DeploymentConfig: followConfig } as const;
  for (const kind of ["Deployment", "DeploymentConfig"] as const) {
    const all = (await scope.reader.list(typeOf(kind), { namespace })) ?? [];
    for (const workload of all.filter(({ spec }) => isSelected(spec?.template))) await followers[kind](scope, workload);
  }
  return false;
}

/** Any name may stand for a service's one unnamed port. */
function hasPort({ ports }: EndpointSlice, wanted: string | number): boolean {
  return (ports ?? []).some(
    ({ name, port }) => [name, String(port)].includes(String(wanted)) || (!name && typeof wanted === "string"),
  );
}
