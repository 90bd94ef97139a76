// What large streams cost a server that runs alone, and how long a pull and a push wait behind each piece of work.
//
//   npx tsc && npx tsx bench/streams.ts [--tags 10000] [--images 1000] [--postgres] [--only PATTERN]
//
// Build with `tsc` alone: the probe that times transactions cannot reach into the bundle of `npm run build`.
// It exits 1 if a pull waits over 0.5 s, or if one tag costs the server over twice as much in a large stream as in one
// of 100. `oc tag` is not judged, since the client itself decodes the whole source stream.
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { parseArgs, promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { table } from "#cli/output";
import { formatKubeconfig } from "#core/kube/kubeconfig";
import { runSql, TestPostgres } from "#core/store/testing/test-postgres";
import { DataDirectory } from "#runtime/config/data-directory";
import { newImage } from "#services/registry/testing/wire-client";
import { programPath } from "../e2e/support/programs.ts";
import { ServerProcess } from "../e2e/support/server-process.ts";
import { secondsTaken } from "./support/measure.ts";
import { type Seeder, seedPostgres, seedSqlite } from "./support/seed-images.ts";

const { values: options } = parseArgs({
  options: {
    tags: { type: "string", default: "10000" },
    images: { type: "string", default: "1000" },
    postgres: { type: "boolean" },
    only: { type: "string", default: "" },
  },
});
const [tagCount, imageCount] = [Number(options.tags), Number(options.images)];
const IMAGES = "/apis/image.openshift.io/v1";
const SHOP = `${IMAGES}/namespaces/shop`;
const IMPORTED = 500;
const ROUNDS = 30;
const OC_ROUNDS = 4;

const scratch = await mkdtemp(join(tmpdir(), "berth-bench-"));
const postgres = options.postgres ? await TestPostgres.start({ fsync: true }) : undefined;
await writeFile(join(scratch, "config.yaml"), JSON.stringify({ store: { url: postgres?.url } }));
const data = new DataDirectory(join(scratch, "berth"));
const withProbe = ["env", `NODE_OPTIONS=--import=${new URL("support/step-probe.js", import.meta.url)}`];
const berth = await ServerProcess.start(data, ["--config", join(scratch, "config.yaml")], withProbe);
const { client } = berth;

/** The answer is not parsed, which would hold up the pulls of this process. */
async function call(method: string, path: string, body?: object, type = "application/json"): Promise<Buffer> {
  const answer = await client.send(method, path, body && JSON.stringify(body), { "content-type": type });
  if (answer.status >= 300) throw new Error(`${method} ${path}: ${answer.status} ${answer.body.subarray(0, 300)}`);
  return answer.body;
}

const review = (plural: string, spec: object) => call("POST", `/apis/berth.dev/v1/${plural}`, { spec });
const isWanted = (what: string) => new RegExp(options.only).test(what);
const namesOf = (count: number) => Array.from({ length: count }, (_, n) => `t${n}`);

function stream(name: string, count: number, fromOf = (_: number) => ({ kind: "ImageStreamTag", name: "app:latest" })) {
  const tags = namesOf(count).map((tag, n) => ({ name: tag, from: fromOf(n) }));
  return { apiVersion: "image.openshift.io/v1", kind: "ImageStream", metadata: { name }, spec: { tags } };
}

async function processorSeconds(work: () => Promise<unknown>): Promise<number> {
  const read = async () => Number(/^process_cpu_seconds_total (.*)/m.exec(`${await call("GET", "/metrics")}`)?.[1]);
  const before = await read();
  await work();
  return (await read()) - before;
}

async function longestWait(until: AbortSignal, everyMs: number, ask: () => Promise<unknown>): Promise<number> {
  let longest = 0;
  for (; !until.aborted; await pause(everyMs)) longest = Math.max(longest, await secondsTaken(ask));
  return longest;
}

/** The processor ms of the longest step and of the longest transaction since the last call. */
async function longestWork(): Promise<number[]> {
  const seen = berth.log.length;
  const answer = () => berth.log.slice(seen).find((line) => line.startsWith('{"longest"'));
  process.kill(berth.pid, "SIGUSR2");
  while (!answer()) await pause(5);
  const { step, transaction } = JSON.parse(answer() ?? "").longest;
  return [step, transaction];
}

const rows: string[][] = [];
async function measure(what: string, work: () => Promise<unknown>): Promise<void> {
  if (!isWanted(what) && !what.startsWith("Create")) return;
  await longestWork();
  const done = new AbortController();
  const [pull, push, seconds] = await Promise.all([
    // No cache has a miss, so each asks the database.
    longestWait(done.signal, 20, () => client.expect(404, "HEAD", "other/app/manifests/absent")),
    longestWait(done.signal, 100, () => client.putManifest("other/app", probe, "latest")),
    processorSeconds(work).finally(() => done.abort()),
  ]);
  const times = [...(await longestWork()), pull * 1000, push * 1000];
  rows.push([what, seconds.toFixed(2), ...times.map((ms) => ms.toFixed(0))]);
  if (pull > 0.5) process.exitCode = 1;
}

async function seed(): Promise<string[]> {
  const { metadata } = await client.json("/apis/project.openshift.io/v1/projects/shop");
  let digests: string[] = [];
  const work = (seeder: Seeder) => {
    digests = seeder.stream(metadata, "pushed", imageCount, namesOf(imageCount));
    for (const name of namesOf(imageCount / 5)) seeder.stream(metadata, name, 1);
  };
  if (!postgres) seedSqlite(data.path("store", "berth.db"), work);
  else await seedPostgres(postgres.url, work).then(() => runSql(postgres.url, "analyze"));
  return digests;
}

async function compareOneTag(digest: string): Promise<string> {
  const from = (name: string) => ({ kind: "ImageStreamImage", name: `${name}@${digest}` });
  const works: Record<string, (name: string, n: number) => Promise<unknown>> = {
    "A new tag": (name, n) => call("PUT", `${SHOP}/imagestreamtags/${name}:n${n}`, { tag: { from: from(name) } }),
    "A push": (name, n) => client.putManifest(`shop/${name}`, probe, `p${n}`),
    "A tag's deletion": (name, n) => call("DELETE", `${SHOP}/imagestreamtags/${name}:n${n}`),
  };
  await call("POST", `${SHOP}/imagestreams`, stream("small", 100));
  const compared: string[][] = [];
  for (const [what, work] of Object.entries(works).filter(([what]) => isWanted(what))) {
    const spent = { small: 0, large: 0 };
    for (const [turn, name] of (["small", "large", "large", "small"] as const).entries()) {
      spent[name] += await processorSeconds(async () => {
        for (let n = 0; n < ROUNDS; n++) await work(name, turn * ROUNDS + n);
      });
    }
    const ms = (seconds: number) => ((seconds * 1000) / (2 * ROUNDS)).toFixed(1);
    compared.push([what, ms(spent.small), ms(spent.large), (spent.large / spent.small).toFixed(2)]);
    if (spent.large > 2 * spent.small) process.exitCode = 1;
  }
  return table(["Processor ms of", "100 tags", `${tagCount} tags`, "Ratio"], compared);
}

async function compareOcTag(): Promise<string> {
  const [oc, kubeconfig] = [await programPath("oc"), join(scratch, "kubeconfig")];
  await writeFile(kubeconfig, formatKubeconfig({ ...berth.connection, server: berth.connection.url }));
  /** Gives the client's processor seconds. */
  async function tag(...names: string[]): Promise<number> {
    const command = [oc, "tag", ...names, "-n", "shop", "--kubeconfig", kubeconfig, "--cache-dir", scratch];
    const { stderr } = await promisify(execFile)("bash", ["-c", 'TIMEFORMAT="%U %S"; time "$@"', "bash", ...command]);
    const [user = 0, system = 0] = stderr.trim().split(/\s/).slice(-2).map(Number);
    return user + system;
  }
  const works: Record<string, (name: string, n: number) => string[]> = {
    "oc tag within the stream": (name, n) => [`${name}:t1`, `${name}:within${n}`],
    "oc tag from it to another": (name, n) => [`${name}:t1`, `app:from-${name}${n}`],
    "oc tag from another to it": (name, n) => ["app:latest", `${name}:to${n}`],
  };
  const compared: string[][] = [];
  for (const [what, argumentsOf] of Object.entries(works).filter(([what]) => isWanted(what))) {
    const [server, own] = [
      { small: 0, large: 0 },
      { small: 0, large: 0 },
    ];
    for (const name of ["small", "large"] as const) {
      await tag(...argumentsOf(name, 0));
      server[name] = await processorSeconds(async () => {
        for (let n = 1; n <= OC_ROUNDS; n++) own[name] += await tag(...argumentsOf(name, n));
      });
    }
    const ms = [server.small, server.large, own.small, own.large].map((spent) => (spent * 1000) / OC_ROUNDS);
    const ratios = [(server.large + own.large) / (server.small + own.small), own.large / own.small];
    compared.push([what, ...ms.map((one) => one.toFixed(0)), ...ratios.map((ratio) => ratio.toFixed(2))]);
  }
  const sizes = (who: string) => [`${who}, 100 tags`, `${who}, ${tagCount}`];
  return table(["Processor ms of", ...sizes("Server"), ...sizes("oc"), "Ratio", "Ratio of oc alone"], compared);
}

const probe = newImage();
try {
  for (const project of ["shop", "other"]) {
    await berth.newProject(project);
    await client.push(`${project}/app`, probe, "latest");
  }
  const digests = await seed();
  const large = `${SHOP}/imagestreams/large`;
  const moved = stream("large", tagCount, () => ({ kind: "ImageStreamImage", name: `app@${probe.digest}` }));
  const distinct = stream("distinct", imageCount, (n) => ({ kind: "ImageStreamImage", name: `pushed@${digests[n]}` }));
  const chain = stream("chain", tagCount, (n) => ({ kind: "ImageStreamTag", name: n ? `t${n - 1}` : "app:latest" }));
  const packed = gzipSync("a%20line\\n of a chart, with bG9uZyB3b3JkcyBpbiBiYXNlNjQ=\n".repeat(500_000)).toString(
    "base64",
  );
  const tightest = { keepYoungerThan: "0", confirm: true };

  await measure(`Create a stream of ${tagCount} tags`, () =>
    call("POST", `${SHOP}/imagestreams`, stream("large", tagCount)),
  );
  const oneTag = await compareOneTag(probe.digest);
  await measure("Read it", () => call("GET", large));
  const ocTag = await compareOcTag();
  await measure("Read its history", () => review("historyreviews", { reference: "shop/large" }));
  await measure("Label it", () =>
    call("PATCH", large, { metadata: { labels: { a: "b" } } }, "application/merge-patch+json"),
  );
  await measure("Patch every tag", () => call("PATCH", large, moved, "application/strategic-merge-patch+json"));
  await measure("Apply it", () =>
    call("PATCH", `${large}?fieldManager=git&force=true`, stream("large", tagCount), "application/apply-patch+yaml"),
  );
  await measure("Update it", async () => {
    const { metadata } = JSON.parse(`${await call("GET", large)}`);
    const { name, resourceVersion } = metadata;
    await call("PUT", large, { ...moved, metadata: { name, resourceVersion } });
  });
  await measure("Delete it", () => call("DELETE", large));
  await measure("Restore it", () => review("restores", { reference: "shop/large" }));
  await measure(`A chain of ${tagCount} aliases`, () => call("POST", `${SHOP}/imagestreams`, chain));
  await measure(`A stream of ${imageCount} different images`, () => call("POST", `${SHOP}/imagestreams`, distinct));
  await measure(`Import ${IMPORTED} images at once`, () => {
    const registry = new URL(berth.connection.url).host;
    const images = digests.slice(0, IMPORTED).map((digest, n) => ({
      from: { kind: "DockerImage", name: `${registry}/shop/pushed@${digest}` },
      to: { name: `t${n}` },
    }));
    return call("POST", `${SHOP}/imagestreamimports`, {
      metadata: { name: "imported" },
      spec: { import: true, images },
    });
  });
  for (const plural of ["imagestreams", "imagestreamtags", "imagetags"])
    await measure(`List ${plural}`, () => call("GET", `${SHOP}/${plural}`));
  await measure("List images", () => call("GET", `${IMAGES}/images`));
  await measure("List layers", () => call("GET", `${SHOP}/imagestreams/pushed/layers`));
  await measure("List tags and the catalog", () =>
    Promise.all([call("GET", "shop/chain/tags/list"), call("GET", "_catalog")]),
  );
  await measure("Review the storage", () => review("storagereviews", {}));
  await measure("Check the tags", () => review("storechecks", {}));
  await measure("Search 25 MB of packed text for holds", async () => {
    const template = { metadata: { name: "packed" }, objects: [{ kind: "ConfigMap", binaryData: { chart: packed } }] };
    await call("POST", "/apis/template.openshift.io/v1/namespaces/shop/templates", template);
    await review("holdreviews", { refresh: true });
  });
  await measure("Purge an image", () => review("imagepurges", { digest: digests[0], force: true }));
  await measure("Delete a stream, prune, and restore it", async () => {
    await call("DELETE", `${SHOP}/imagestreams/distinct`);
    await review("imageprunes", tightest);
    await review("restores", { reference: "shop/distinct" });
  });
  await measure("Delete all imagestreamtags", () => call("DELETE", `${SHOP}/imagestreamtags`));
  await measure("Delete the project", () => call("DELETE", "/apis/project.openshift.io/v1/projects/shop"));
  await measure("Prune all, and empty the trash", async () => {
    await review("imageprunes", tightest);
    await review("trashprunes", tightest);
  });
  const header = ["Work", "Processor s", "Longest step, ms", "Transaction, ms", "A pull waits, ms", "A push waits, ms"];
  console.log([table(header, rows), oneTag, ocTag].join("\n\n"));
} finally {
  await berth.stop();
  await postgres?.destroy();
  await rm(scratch, { recursive: true, force: true });
}
