/** What a kubelet says of a node or a container at one moment. */
export interface Sample {
  /** Milliseconds since 1970. */
  at: number;
  /** Processor time used since the start. */
  cpuSeconds: number;
  memoryBytes: number;
  startedAt?: number;
}

/** The node itself in a map of samples. A container is `namespace/pod/container`. */
export const NODE = "";

const LINE =
  /^(node|container)_(cpu_usage_seconds_total|memory_working_set_bytes|start_time_seconds)(?:\{(.*)\})? (\S+)(?: (\d+))?$/gm;

/** Reads a kubelet's `/metrics/resource`. Its totals for pods lag behind their containers, so they are left out. */
export function parseSamples(text: string): Map<string, Sample> {
  const partial = new Map<string, Partial<Sample>>();
  for (const [, subject, metric, labelText = "", figure, at] of text.matchAll(LINE)) {
    const labels = Object.fromEntries(
      [...labelText.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]),
    );
    const id = subject === "node" ? NODE : `${labels.namespace}/${labels.pod}/${labels.container}`;
    const value = Number(figure);
    const sample = partial.get(id) ?? {};
    if (metric === "cpu_usage_seconds_total") Object.assign(sample, { cpuSeconds: value, at: Number(at) });
    else if (metric === "memory_working_set_bytes") sample.memoryBytes = value;
    else sample.startedAt = value * 1000;
    partial.set(id, sample);
  }
  const isWhole = (entry: [string, Partial<Sample>]): entry is [string, Sample] =>
    [entry[1].at, entry[1].cpuSeconds, entry[1].memoryBytes].every(Number.isFinite);
  return new Map([...partial].filter(isWhole));
}

/** The two samples that a rate is worked out from. */
export interface SamplePair {
  previous?: Sample;
  latest: Sample;
}

/** A start's time is known only to the second, so a shorter span from it would give a wild rate. */
const SHORTEST_FIRST_WINDOW_MS = 5000;
const LONGEST_FIRST_WINDOW_MS = 60_000;

export function withSample(track: SamplePair | undefined, sample: Sample): SamplePair {
  // A kubelet measures less often than it may be asked.
  if (track?.latest.at === sample.at) return track;
  const { latest } = track ?? {};
  const isSameRun =
    latest && latest.at < sample.at && latest.cpuSeconds <= sample.cpuSeconds && (sample.startedAt ?? 0) < latest.at;
  if (isSameRun) return { previous: latest, latest: sample };

  const age = sample.at - (sample.startedAt ?? 0);
  const isFresh = age >= SHORTEST_FIRST_WINDOW_MS && age <= LONGEST_FIRST_WINDOW_MS;
  return { previous: isFresh ? { at: sample.at - age, cpuSeconds: 0, memoryBytes: 0 } : undefined, latest: sample };
}

/** A node's or a container's use of CPU over a window, and of memory at its end. */
export interface ResourceUsage {
  at: number;
  windowMs: number;
  cores: number;
  memoryBytes: number;
}

export function usageOf({ previous, latest }: SamplePair): ResourceUsage | undefined {
  if (!previous) return undefined;
  const windowMs = latest.at - previous.at;
  return {
    at: latest.at,
    windowMs,
    cores: ((latest.cpuSeconds - previous.cpuSeconds) * 1000) / windowMs,
    memoryBytes: latest.memoryBytes,
  };
}
