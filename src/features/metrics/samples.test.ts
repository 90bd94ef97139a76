import { expect, test } from "vitest";
import { NODE, parseSamples, usageOf, withSample } from "./samples.ts";

test("a kubelet's text gives a sample for the node and for each whole container", () => {
  const web = '{container="web",namespace="shop",pod="web-1"}';
  const text = `# TYPE container_cpu_usage_seconds_total counter
container_cpu_usage_seconds_total${web} 1.5 20000
container_memory_working_set_bytes${web} 1.048576e+06 20000
container_start_time_seconds${web} 10.5
container_cpu_usage_seconds_total{container="half",namespace="shop",pod="web-1"} 1 20000
pod_cpu_usage_seconds_total{namespace="shop",pod="web-1"} 9 20000
node_cpu_usage_seconds_total 100 21000
node_memory_working_set_bytes 2e+09 21000
`;
  expect(Object.fromEntries(parseSamples(text))).toEqual({
    "shop/web-1/web": { at: 20_000, cpuSeconds: 1.5, memoryBytes: 1_048_576, startedAt: 10_500 },
    [NODE]: { at: 21_000, cpuSeconds: 100, memoryBytes: 2e9 },
  });
});

const LONG_AGO = -1e6;
const sample = (seconds, cpuSeconds, started = LONG_AGO) => ({
  at: seconds * 1000,
  cpuSeconds,
  memoryBytes: 1,
  startedAt: started * 1000,
});
const cores = (...samples) => usageOf(samples.reduce(withSample, undefined))?.cores;

test("a rate needs two samples, and a repeated one changes nothing", () => {
  expect(cores(sample(0, 50))).toBeUndefined();
  expect(cores(sample(0, 50), sample(10, 55), sample(10, 55))).toBe(0.5);
});

test("a new container is measured from its start, once that is long enough ago", () => {
  expect(cores(sample(10, 2, 0))).toBe(0.2);
  expect(cores(sample(1, 2, 0))).toBeUndefined();
});

test("a restart does not give a negative or a mixed rate", () => {
  expect(cores(sample(0, 50), sample(20, 1, 10))).toBe(0.1);
  expect(cores(sample(0, 0.5), sample(20, 1, 10))).toBe(0.1);
});
