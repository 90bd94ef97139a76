import { Counter, Gauge } from "prom-client";
import type { BlobStore } from "#core/store/blob-store";
import { readRevisions } from "#core/store/objects";
import { SECOND } from "#core/support/duration";
import { type Handler, sendText, splitUrl } from "#core/support/http";
import { unlessAborted } from "#core/support/wait";
import type { Context } from "#runtime/controller/context";
import { authorizeBearer } from "./callers.ts";

/** The right that OpenShift's registry asks for. */
const READ_METRICS = { verb: "get", group: "image.openshift.io", resource: "registry", subresource: "metrics" };
const CHECK_TIMEOUT_MS = 3 * SECOND;

/** The endpoints for Prometheus and for probes, by path. */
export function monitoringHandlers(context: Context, bytes: BlobStore): [string, Handler][] {
  const alive: Handler = async (_request, response) => sendText(response, 200, "ok");
  return [
    // `oc adm prune` looks for a registry at "/".
    ...["/", "/healthz", "/livez"].map((path): [string, Handler] => [path, alive]),
    ["/readyz", readiness(context, bytes)],
    ["/metrics", metricsHandler(context)],
  ];
}

/** A full disk or a cluster out of reach leaves it ready: taking the server out of service would mend neither. */
function readiness({ store, signal, log }: Context, bytes: BlobStore): Handler {
  const checks: Record<string, () => Promise<unknown>> = {
    store: () => readRevisions(store.db),
    blobs: () => bytes.freeBytes(),
  };
  return async (request, response) => {
    const excluded = splitUrl(request).query.getAll("exclude");
    const failed = signal.aborted ? ["stopping"] : [];
    for (const [name, check] of Object.entries(checks)) {
      if (excluded.includes(name)) continue;
      await unlessAborted(check(), AbortSignal.timeout(CHECK_TIMEOUT_MS)).catch((error: unknown) => {
        // The cause goes to the log, since anyone may ask.
        log.warn({ err: error, check: name }, "not ready");
        failed.push(name);
      });
    }
    if (failed.length === 0) sendText(response, 200, "ok");
    else sendText(response, 503, `not ready: ${failed.join(", ")}`);
  };
}

function metricsHandler({ metrics, authority }: Context): Handler {
  addProcessMetrics(metrics);
  return async (request, response) => {
    await authorizeBearer(authority, request, READ_METRICS);
    const text = await metrics.metrics();
    response.writeHead(200, { "content-type": metrics.contentType }).end(text);
  };
}

/** The library's own set keeps a timer running, which an idle server should not. */
function addProcessMetrics(metrics: Context["metrics"]): void {
  const registers = [metrics];
  new Gauge({ name: "process_start_time_seconds", help: "When the server started.", registers }).set(
    performance.timeOrigin / SECOND,
  );
  new Gauge({
    name: "process_resident_memory_bytes",
    help: "The server's resident memory.",
    registers,
    collect() {
      this.set(process.memoryUsage.rss());
    },
  });
  new Counter({
    name: "process_cpu_seconds_total",
    help: "The processor time that the server has used.",
    registers,
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
}
