import { Agent } from "node:http";
import { Agent as SecureAgent } from "node:https";
import { setTimeout as pause } from "node:timers/promises";
import { keyOf } from "#core/kinds/objects";
import { messageOf } from "#core/support/errors";
import { Routes } from "#features/routes/route";
import { visit } from "#features/routes/visit";
import { awaitRoute, type Bench, createRoute, type Result } from "./setup.ts";

const CHANGES = 100;

/** Clients of every kind use one Route during a Rolling update and a hundred changes, half of which need a reload. */
export async function measureLoss(bench: Bench): Promise<Result[]> {
  const { site, kube, namespace, router } = bench;
  const steady = await createRoute(bench, "steady", { tls: { insecureEdgeTerminationPolicy: "Allow" } });
  await awaitRoute(bench, steady);

  let [sent, isOver] = [0, false];
  const lost: string[] = [];
  async function client(scheme: string, agent: Agent | false): Promise<void> {
    for (; !isOver; sent++) {
      const outcome = await visit(router, `${scheme}://${steady.spec.host}/`, {
        agent,
        rejectUnauthorized: false,
      }).then(({ status, body }) => (body === "hello" ? undefined : `status ${status}`), messageOf);
      if (outcome) lost.push(`${scheme}${agent ? ", kept alive" : ""}: ${outcome}`);
      await pause(2);
    }
  }

  async function changeRoutes(): Promise<void> {
    const setTimeoutOf = (name: string, seconds: number) =>
      kube.patch(
        Routes,
        { namespace, name },
        { metadata: { annotations: { "haproxy.router.openshift.io/timeout": `${seconds}s` } } },
      );
    for (let round = 0; round < CHANGES / 4; round++) {
      await setTimeoutOf("steady", 40 + round);
      const passing = await createRoute(bench, `passing-${round}`);
      await awaitRoute(bench, passing);
      await setTimeoutOf(keyOf(passing).name, 40);
      await pause(50);
      await kube.delete(Routes, keyOf(passing));
    }
  }

  async function rollOut(): Promise<void> {
    await site.oc("rollout", "latest", "-n", namespace, "dc/web");
    await site.oc("rollout", "status", "-n", namespace, "dc/web");
  }

  const [plain, secure] = [new Agent({ keepAlive: true }), new SecureAgent({ keepAlive: true })];
  const clients = [client("http", false), client("https", false), client("http", plain), client("https", secure)];
  try {
    await Promise.all([changeRoutes(), rollOut()]);
    // The last old pod is still ending.
    await pause(2000);
  } finally {
    isOver = true;
    await Promise.all(clients);
    for (const agent of [plain, secure]) agent.destroy();
  }
  await kube.delete(Routes, keyOf(steady));
  for (const cause of new Set(lost)) console.error(`lost: ${cause}`);
  const label = `lost in a Rolling update and ${CHANGES} Route changes`;
  return [{ label, figures: `of ${sent} requests`, result: String(lost.length), target: "0", met: lost.length === 0 }];
}
