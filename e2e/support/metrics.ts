import { readFile } from "node:fs/promises";
import { KubeClient } from "#core/kube/client";
import type { Site } from "./site.ts";

/** What Berth's server gives Prometheus. */
export async function metricsOf(site: Site): Promise<string> {
  const { url: server, token } = await site.access();
  const client = new KubeClient({ server, token, ca: await readFile(site.caFile, "utf8") });
  return client.request<string>("GET", "/metrics").finally(() => client.close());
}
