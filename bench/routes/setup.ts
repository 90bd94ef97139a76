import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Services } from "#core/kinds/kubernetes";
import { DeploymentConfigs } from "#core/kinds/served";
import type { KubeClient } from "#core/kube/client";
import { waitFor } from "#core/support/wait";
import { type Route, Routes } from "#features/routes/route";
import { visit } from "#features/routes/visit";
import type { RouterAddresses } from "#runtime/config/router";
import type { Site } from "../../e2e/support/site.ts";
import { newProject, pushWebImage, WEB_PORT } from "../../e2e/support/web-app.ts";

export interface Result {
  label: string;
  figures: string;
  result: string;
  target: string;
  met: boolean;
}

export interface Bench {
  site: Site;
  kube: KubeClient;
  router: RouterAddresses;
  /** It has a DeploymentConfig of two pods and its Service, both named `web`. */
  namespace: string;
}

export async function openBench(site: Site): Promise<Bench> {
  const [kube, { router }, namespace] = await Promise.all([site.kube(), site.access(), newProject(site, "bench")]);
  if (!router) throw new Error("the cluster has no router");
  const image = `${INTERNAL_REGISTRY}/${namespace}/web@${await pushWebImage(site, `${namespace}/web`, "hello")}`;
  const metadata = { namespace, name: "web" };
  const labels = { app: "web" };
  const container = { name: "web", image, readinessProbe: { httpGet: { port: WEB_PORT }, periodSeconds: 1 } };
  const config = {
    metadata,
    spec: { replicas: 2, template: { metadata: { labels }, spec: { containers: [container] } } },
  };
  await kube.create(DeploymentConfigs, config);
  await kube.create(Services, { metadata, spec: { selector: labels, ports: [{ port: WEB_PORT }] } });
  await site.oc("rollout", "status", "-n", namespace, "dc/web");
  return { site, kube, router, namespace };
}

export function createRoute(
  { kube, namespace }: Bench,
  name: string,
  spec: Partial<Route["spec"]> = {},
): Promise<Route> {
  return kube.create(Routes, { metadata: { namespace, name }, spec: { to: { name: "web" }, ...spec } });
}

/** Gives the Route's URL, once it answers. */
export async function awaitRoute({ router }: Bench, { spec }: Route): Promise<string> {
  const url = `${spec.tls ? "https" : "http"}://${spec.host}/`;
  const answers = async () => (await visit(router, url, { rejectUnauthorized: false })).status === 200;
  await waitFor(url, answers, { intervalMs: 2 });
  return url;
}
