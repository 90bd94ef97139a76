import type { ServerResponse } from "node:http";
import { Counter, Gauge, Histogram } from "prom-client";
import { SECOND } from "#core/support/duration";
import { unlessAborted } from "#core/support/wait";
import type { Registry } from "./exchange.ts";

const BLOB_STORE_WAIT_MS = 3 * SECOND;

export type ObserveRequest = (operation: string, response: ServerResponse, startedAt: number) => void;

/** Registers the registry's metrics, and gives the function that counts a request once it is answered. */
export function registryMetrics({ metrics, store, blobs, uploads }: Registry): ObserveRequest {
  const registers = [metrics];
  function gauge(name: string, help: string, read: () => Promise<number> | number): void {
    new Gauge({
      name: `berth_registry_${name}`,
      help,
      registers,
      async collect() {
        this.set(await read());
      },
    });
  }
  gauge("open_uploads", "Blob uploads that were started and not yet finished.", () => blobs.bytes.countUploads(""));
  gauge("free_bytes", "How many more bytes of blobs there is room for; NaN if the blob store does not say.", () =>
    // A blob store that hangs must not hold up the other metrics.
    unlessAborted(blobs.bytes.freeBytes(), AbortSignal.timeout(BLOB_STORE_WAIT_MS)).catch(() => Number.NaN),
  );
  gauge("stored_bytes", "The size of all blobs, those of the trash included.", async () => {
    const total = store.db.selectFrom("blobs").select((e) => e.fn.sum<number | null>("size").as("bytes"));
    return Number((await total.executeTakeFirstOrThrow()).bytes);
  });

  new Counter({
    name: "berth_registry_uploaded_bytes_total",
    help: "The size of the blobs that clients have uploaded, whether or not the registry had them already.",
    registers,
    collect() {
      this.reset();
      this.inc(uploads.uploadedBytes);
    },
  });
  const requests = new Counter({
    name: "berth_registry_requests_total",
    help: "Requests to the registry. The code is 499 when the client left before the end.",
    labelNames: ["operation", "code"],
    registers,
  });
  const durations = new Histogram({
    name: "berth_registry_request_duration_seconds",
    help: "How long requests to the registry took.",
    labelNames: ["operation"],
    buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60, 300],
    registers,
  });
  return (operation, { statusCode, writableEnded }, startedAt) => {
    requests.inc({ operation, code: writableEnded ? statusCode : 499 });
    durations.observe({ operation }, (performance.now() - startedAt) / 1000);
  };
}
