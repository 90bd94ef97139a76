import { SECOND } from "#core/support/duration";

const PROBE_EVERY_MS = SECOND / 2;
const LONGEST_GAP_MS = 5 * SECOND;

/**
 * Tracks since when the cluster has been reachable. Caches look current through an outage, so this probes the cluster,
 * though only while the function is being called. A restart or a suspended machine counts as an outage too.
 */
export function trackReachability(probe: () => Promise<unknown>, now: () => number): () => number {
  let since = 0;
  let answeredAt = Number.NEGATIVE_INFINITY;
  let isProbing = false;

  async function renew(): Promise<void> {
    isProbing = true;
    try {
      await probe();
      if (now() - answeredAt > LONGEST_GAP_MS) since = now();
      answeredAt = now();
    } catch {
      answeredAt = Number.NEGATIVE_INFINITY;
    }
    isProbing = false;
  }

  return () => {
    const silence = now() - answeredAt;
    if (silence >= PROBE_EVERY_MS && !isProbing) void renew();
    return silence > LONGEST_GAP_MS ? now() : since;
  };
}
