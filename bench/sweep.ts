// How long a sweep for holds takes, against only listing the same objects.
//
//   npx tsx bench/sweep.ts [--objects 10000] [--against CHECKOUT]
//
// CHECKOUT is a built copy of an earlier release. It makes the cluster and is timed first; then this code takes it over.
import { createHash } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { gzipSync } from "node:zlib";
import { table } from "#cli/output";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { ConfigMaps, CronJobs, Namespaces, Secrets } from "#core/kinds/kubernetes";
import { type KubeObject, LAST_APPLIED, type ResourceType } from "#core/kinds/objects";
import type { KubeClient } from "#core/kube/client";
import { mapConcurrently } from "#core/support/concurrency";
import { outputOf } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { ask } from "#features/retention/client";
import { HoldReviews } from "#features/retention/holds/schemas";
import { adminClient } from "#operations/cluster/cluster";
import { compiled } from "#operations/cluster/commands";
import { readAccess } from "#runtime/config/access";
import { DataDirectory } from "#runtime/config/data-directory";
import { ImageStreams } from "#services/streams/schemas";
import { median, secondsTaken } from "./support/measure.ts";

const TURNS = 7;
const PROJECTS = 10;
const OWN = `${INTERNAL_REGISTRY}/berth-system/probe`;

const { values: options } = parseArgs({
  options: { objects: { type: "string", default: "10000" }, against: { type: "string" } },
});
const data = new DataDirectory(join(await mkdtemp(join(tmpdir(), "berth-bench-")), "data"));
const run = (main: string, ...args: string[]) => outputOf(process.execPath, [main, ...args, "--data", data.root]);
const hash = (seed: unknown) => createHash("sha256").update(String(seed)).digest("hex");
const base64 = (content: string | Buffer) => Buffer.from(content).toString("base64");

function settings(seed: number, lines: number): string {
  const line = (at: number) =>
    [
      `timeoutSeconds${at}: ${at}`,
      `endpoint${at}: https://service-${at}.example.com/api/v2`,
      `label${at}: ${hash(seed + at).slice(0, 12)}`,
    ][at % 3];
  return Array.from({ length: lines }, (_, at) => line(at)).join("\n");
}

function applied<T extends object>(object: T): T & KubeObject {
  return { ...object, metadata: { annotations: { [LAST_APPLIED]: JSON.stringify(object) } } };
}

/** Of each 100: 45 ConfigMaps, 5 more with a chart's values, 18 Secrets, 2 Helm releases of 60 KB, and 30 CronJobs. */
function objectAt(index: number): [ResourceType, KubeObject] {
  const share = index % 100;
  const values = `image:\n  repository: ${OWN}\n  tag: latest\n${settings(index, 30)}`;
  if (share < 45) return [ConfigMaps, applied({ data: { "app.yaml": settings(index, 30) } })];
  if (share < 50) return [ConfigMaps, applied({ data: { "values.yaml": values } })];
  if (share < 68)
    return [Secrets, { data: { password: base64(hash(index)), env: base64(settings(index, 10)) } } as KubeObject];
  if (share < 70) {
    const templates = Array.from({ length: 10 }, (_, at) => ({ name: `${at}.yaml`, data: base64(settings(at, 80)) }));
    const release = gzipSync(JSON.stringify({ chart: { templates }, config: values, manifest: settings(index, 800) }));
    return [Secrets, { data: { release: base64(base64(release)) } } as KubeObject];
  }
  const image = index % 2 ? `${OWN}:latest` : `registry.example.com/team/job@sha256:${hash(index)}`;
  const template = {
    spec: { restartPolicy: "Never", containers: [{ name: "job", image, args: ["--config=/etc/job/app.yaml"] }] },
  };
  return [CronJobs, applied({ spec: { schedule: "0 0 1 1 *", suspend: true, jobTemplate: { spec: { template } } } })];
}

async function seed(kube: KubeClient): Promise<void> {
  for (let index = 0; index < PROJECTS; index++)
    await kube.create(Namespaces, { metadata: { name: `bench-${index}` } });
  const indexes = Array.from({ length: Number(options.objects) }, (_, index) => index);
  await mapConcurrently(indexes, 8, (index) => {
    const [type, object] = objectAt(index);
    const metadata = { ...object.metadata, namespace: `bench-${index % PROJECTS}`, name: `object-${index}` };
    return kube.create(type, { ...object, metadata });
  });
}

async function medianOf(work: () => Promise<unknown>, before?: () => Promise<unknown>): Promise<number> {
  await work();
  const seconds: number[] = [];
  for (let turn = 0; turn < TURNS; turn++) {
    await before?.();
    seconds.push(await secondsTaken(work));
  }
  return median(seconds);
}

async function sweep(kube: KubeClient): Promise<void> {
  const { unseen } = await ask(kube, HoldReviews, { namespace: "bench-0", refresh: true });
  if (unseen) throw new Error(unseen);
}

/** After a new repository, the sweep searches every object again. */
function addStream(kube: KubeClient): Promise<unknown> {
  return kube.create(ImageStreams, { metadata: { namespace: "bench-0", generateName: "new-" } });
}

async function list(kube: KubeClient): Promise<void> {
  for (const type of [ConfigMaps, Secrets, CronJobs]) await kube.list(type);
}

const current = compiled("cli/main.js");
const releases = [...(options.against ? [join(options.against, "dist/cli/main.js")] : []), current];
try {
  const seconds: number[][] = [];
  for (const main of releases) {
    await run(main, "up", "--isolated");
    const kube = adminClient(await waitFor("the cluster's address", () => readAccess(data)));
    if (main === releases[0]) await seed(kube);
    await waitFor("a whole sweep", () => sweep(kube).then(() => true), { timeoutMs: 300_000 });
    seconds.push([
      await medianOf(() => sweep(kube)),
      await medianOf(
        () => sweep(kube),
        () => addStream(kube),
      ),
      await medianOf(() => list(kube)),
    ]);
    await kube.close();
    await run(main, "down");
  }
  const rows = seconds.map((own, index) => [
    releases[index] === current ? "this" : "earlier",
    ...own.map((figure, column) => `${figure.toFixed(2)} s, ${(figure / (seconds[0]?.[column] ?? 0)).toFixed(2)}x`),
  ]);
  console.log(table(["RELEASE", "SWEEP (TARGET 1.5x)", "WITH NOTHING CACHED", "ONLY THE LISTS"], rows));
} finally {
  await run(current, "down", "--delete");
  await rm(join(data.root, ".."), { recursive: true, force: true });
}
