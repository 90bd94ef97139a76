// The user whose pulls and pods are timed, in a process of their own so that the other's load does not delay the timing.
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { Pods } from "#core/kinds/kubernetes";
import { pathOf } from "#core/kinds/objects";
import { messageOf } from "#core/support/errors";
import { waitForSuccess } from "#core/support/wait";
import { type Login, Tenant } from "./tenant.ts";

/** In milliseconds. */
export interface Waits {
  pulls: number[];
  pods: number[];
  errors: string[];
}

const PULL_EVERY_MS = 25;
const POD_EVERY_MS = 50;
const WARM_UP = 30;

/** No scheduler takes it, so no node's work disturbs the measurement. */
function createPod(tenant: Tenant): Promise<unknown> {
  const containers = [{ name: "web", image: `${INTERNAL_REGISTRY}/${tenant.project}/app:latest` }];
  const pod = { metadata: { generateName: "web-" }, spec: { schedulerName: "none", containers } };
  return tenant.send("POST", pathOf(Pods, { namespace: tenant.project }), pod, undefined, tenant.cluster);
}

/** Asks by the clock, not after each answer: a stall would otherwise delay only one request. */
function startAsking(tenant: Tenant): () => Promise<Waits> {
  const waits: Waits = { pulls: [], pods: [], errors: [] };
  const asked: Promise<unknown>[] = [];
  async function timed(times: number[], request: () => Promise<unknown>): Promise<void> {
    const startedAt = performance.now();
    await request().catch((error: unknown) => waits.errors.push(messageOf(error)));
    times.push(performance.now() - startedAt);
  }
  const pull = () => tenant.berth.pull(`${tenant.project}/app`, "latest");
  const timers = [
    setInterval(() => asked.push(timed(waits.pulls, pull)), PULL_EVERY_MS),
    setInterval(() => asked.push(timed(waits.pods, () => createPod(tenant))), POD_EVERY_MS),
  ];
  return async () => {
    timers.forEach(clearInterval);
    await Promise.all(asked);
    return waits;
  };
}

let tenant: Tenant;
let stop: () => Promise<Waits>;

process.on("message", async (message: Login | "start" | "stop") => {
  if (message === "stop") return void process.send?.(await stop());
  if (message === "start") stop = startAsking(tenant);
  else {
    tenant = await Tenant.start(message, "quiet");
    for (let count = 0; count < WARM_UP; count++) await waitForSuccess("a pod's admission", () => createPod(tenant));
  }
  process.send?.("done");
});
