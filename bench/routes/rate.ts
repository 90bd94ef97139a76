import { type ChildProcess, spawn } from "node:child_process";
import { EndpointSlices } from "#core/kinds/kubernetes";
import { outputOf } from "#core/support/subprocess";
import { SERVICE_LABEL } from "#features/routes/router/endpoints";
import { GATEWAY } from "#operations/cluster/addresses";
import { programPath } from "../../e2e/support/programs.ts";
import { median } from "../support/measure.ts";
import { awaitRoute, type Bench, createRoute, type Result } from "./setup.ts";

/** The fixed reply has none: no user feels the little that the router adds to it. */
const TARGETS: Record<string, number> = { "a Node.js server": 0.9 };
const DEFAULTS = "defaults\n  mode http\n  timeout connect 5s\n  timeout client 30s\n  timeout server 30s\n";

/**
 * The same load through a Route and through the least configuration that proxies, in turns. The applications keep
 * connections alive. The second does no work at all, so that nothing hides the cost of the router's own rules.
 */
export async function measureRate(bench: Bench, rounds: number): Promise<Result[]> {
  const { site, kube, namespace, router } = bench;
  const [haproxy, wrk] = [await programPath("haproxy"), await programPath("wrk")];
  const inCluster = ["nsenter", "--target", String(await site.pidOf("router")), "--net"];
  const started: ChildProcess[] = [];
  // Each in a session of its own, as the router is, since Linux may share processors out by session.
  const start = (...command: string[]) =>
    started.push(spawn("env", [...inCluster, ...command], { stdio: "ignore", detached: true }));
  const startHaproxy = async (port: number, lines: string) =>
    start(
      haproxy,
      "-db",
      "-f",
      await site.file(`${port}.cfg`, `global\n  maxconn 2000\n${DEFAULTS}listen only\n${lines}\n`),
    );
  const applications = {
    "a Node.js server": async (port: number) =>
      start(
        process.execPath,
        "-e",
        `http.createServer((_, reply) => reply.end("hello")).listen(${port}, "${GATEWAY}")`,
      ),
    "a fixed reply": (port: number) =>
      startHaproxy(port, `  bind ${GATEWAY}:${port}\n  http-request return content-type text/plain string hello`),
  };

  async function compare(label: string, port: number): Promise<Result> {
    const [name, peerPort] = [`app-${port}`, port + 100];
    await startHaproxy(peerPort, `  bind 127.0.0.1:${peerPort}\n  server app ${GATEWAY}:${port}`);
    const metadata = { namespace, name, labels: { [SERVICE_LABEL]: name } };
    await kube.create(EndpointSlices, {
      metadata,
      addressType: "IPv4",
      endpoints: [{ addresses: [GATEWAY] }],
      ports: [{ port }],
    });
    const { host } = new URL(await awaitRoute(bench, await createRoute(bench, name, { to: { name } })));
    const rateAt = async (address: string, through: string[] = []) => {
      const report = await outputOf("env", [
        ...through,
        wrk,
        "-t1",
        "-c32",
        "-d1s",
        "-H",
        `Host: ${host}`,
        `http://${address}/`,
      ]);
      if (/Non-2xx|Socket errors/.test(report)) throw new Error(`requests to ${address} failed:\n${report}`);
      return Number(report.match(/Requests\/sec:\s+([\d.]+)/)?.[1]);
    };
    const pairs: [number, number][] = [];
    for (let round = 0; round <= rounds; round++)
      pairs.push([await rateAt(router.http), await rateAt(`127.0.0.1:${peerPort}`, inCluster)]);
    // The first round warms up.
    const middle = (pick: (pair: [number, number]) => number) => median(pairs.slice(1).map(pick));
    const ratio = middle(([own, peer]) => own / peer);
    const target = TARGETS[label];
    return {
      label: `requests a second, to ${label}`,
      figures: `${middle(([own]) => own).toFixed(0)} against ${middle(([, peer]) => peer).toFixed(0)}`,
      result: `${ratio.toFixed(2)}×`,
      target: target ? `at least ${target}×` : "",
      met: ratio >= (target ?? 0),
    };
  }

  try {
    const results: Result[] = [];
    for (const [label, startApplication] of Object.entries(applications)) {
      const port = 7000 + results.length;
      await startApplication(port);
      results.push(await compare(label, port));
    }
    return results;
  } finally {
    for (const child of started) child.kill();
  }
}
