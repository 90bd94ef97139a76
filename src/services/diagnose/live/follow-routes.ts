import type { Service } from "kubernetes-types/core/v1.js";
import type { EndpointSlice } from "kubernetes-types/discovery/v1.js";
import { EndpointSlices, Services } from "#core/kinds/kubernetes";
import { type KubeObject, keyOf } from "#core/kinds/objects";
import { sh } from "#core/support/shell";
import { argumentFor, type Dossier, type Remark } from "./dossier.ts";
import { followPods, podsIn } from "./follow-pods.ts";
import { followConfig, followDeployment } from "./follow-workloads.ts";
import { type Condition, typeOf } from "./kinds.ts";

interface Backend {
  name: string;
  weight?: number;
}

export interface Route extends KubeObject {
  spec?: { to?: Backend; alternateBackends?: Backend[]; port?: { targetPort?: string | number } };
  status?: { ingress?: { routerName?: string; conditions?: Condition[] }[] | null };
}

export async function followRoute(dossier: Dossier, route: Route): Promise<void> {
  const verdicts = (route.status?.ingress ?? []).flatMap(({ routerName, conditions = [] }) =>
    conditions.filter(({ type }) => type === "Admitted").map((condition) => ({ routerName, ...condition })),
  );
  if (!verdicts.some(({ status }) => status === "True")) {
    dossier.remarks.push({
      about: route,
      cause: "route-not-admitted",
      says: verdicts.length > 0 ? "the router has rejected the route" : "no router has taken up the route",
      evidence: verdicts.map(({ routerName, reason, message }) => `router ${routerName}: ${reason}: ${message}`),
    });
    return;
  }
  const { to, alternateBackends = [] } = route.spec ?? {};
  for (const backend of [to, ...alternateBackends]) {
    if (backend && backend.weight !== 0) await followBackend(dossier, route, backend.name);
  }
}

async function followBackend(dossier: Dossier, route: Route, name: string): Promise<void> {
  const { reader } = dossier;
  const { namespace } = keyOf(route);
  const client = dossier.clientFor(route);
  const remark = (says: string, more: Partial<Remark>) =>
    void dossier.remarks.push({ about: route, cause: "no-endpoints", says, evidence: [], ...more });

  const service = await reader.find(Services, { namespace, name });
  if (service === null)
    return remark(`the route's service ${name} does not exist`, { fix: sh`${client} get services` });
  const allSlices = await reader.list(EndpointSlices, { namespace });
  if (!service || !allSlices) return;

  const slices = allSlices.filter(({ metadata }) => metadata?.labels?.["kubernetes.io/service-name"] === name);
  const serving = slices.filter(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready !== false));
  if (serving.length === 0) {
    const selector = Object.entries(service.spec?.selector ?? {}).map(([key, value]) => `${key}=${value}`);
    const hasPods = selector.length > 0 && (await followSelected(dossier, service));
    return remark(`the route's service ${name} ${hasPods ? "has no ready pod" : "selects no pod"}`, {
      symptom: true,
      evidence: [`service ${name} has the selector ${selector.join(",") || "<none>"}`],
      fix: sh`${client} get pods --show-labels`,
    });
  }
  const wanted = route.spec?.port?.targetPort;
  if (wanted === undefined || serving.some((slice) => hasPort(slice, wanted))) return;
  const ports = serving.flatMap(({ ports }) => ports ?? []).map((port) => `${port.name || "<unnamed>"} (${port.port})`);
  remark(`the route's service ${name} has no port ${wanted}`, {
    evidence: [`service ${name} has the ports ${[...new Set(ports)].join(", ")}`],
    advice: "Make the route's targetPort the name of a port of the service, or the number of the pods' port.",
    fix: sh`${client} edit ${argumentFor(route)}`,
  });
}

/** Follows the pods that a service selects, or else what should have made some. Says whether there were any. */
async function followSelected(dossier: Dossier, service: Service): Promise<boolean> {
  const { namespace } = keyOf(service);
  const selector = Object.entries(service.spec?.selector ?? {});
  const isSelected = ({ metadata }: KubeObject = {}) =>
    selector.every(([key, value]) => metadata?.labels?.[key] === value);
  if (await followPods(dossier, (await podsIn(dossier, namespace)).filter(isSelected))) return true;

  const followers = { Deployment: followDeployment, DeploymentConfig: followConfig } as const;
  for (const kind of ["Deployment", "DeploymentConfig"] as const) {
    const all = (await dossier.reader.list(typeOf(kind), { namespace })) ?? [];
    for (const maker of all.filter(({ spec }) => isSelected(spec?.template))) await followers[kind](dossier, maker);
  }
  return false;
}

/** Any name may stand for a service's one unnamed port. */
function hasPort({ ports }: EndpointSlice, wanted: string | number): boolean {
  return (ports ?? []).some(
    ({ name, port }) => [name, String(port)].includes(String(wanted)) || (!name && typeof wanted === "string"),
  );
}
