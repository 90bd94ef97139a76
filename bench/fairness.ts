// How long one user's pulls and pod admissions take while another user does one kind of heavy work in a loop.
//
//   npx tsx bench/fairness.ts [--store sqlite|postgres] [--seconds 5] [--tags 10000] [--images 5000] [--only PATTERN]
//
// It starts a cluster, so it needs root. It exits 1 if a target is missed.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { table } from "#cli/output";
import { TestPostgres } from "#core/store/testing/test-postgres";
import { outputOf } from "#core/support/subprocess";
import { waitFor } from "#core/support/wait";
import { addUser, grant } from "#features/users/client";
import { HOST_NAME } from "#operations/cluster/addresses";
import { adminClient } from "#operations/cluster/cluster";
import { compiled } from "#operations/cluster/commands";
import { caFile, readAccess } from "#runtime/config/access";
import { DataDirectory } from "#runtime/config/data-directory";
import { loadsOf } from "./fairness/loads.ts";
import { type Login, Tenant } from "./fairness/tenant.ts";
import type { Waits } from "./fairness/victim.ts";

const TARGET_MS = 250;

const { values: options } = parseArgs({
  options: {
    store: { type: "string", default: "sqlite" },
    seconds: { type: "string", default: "5" },
    tags: { type: "string", default: "10000" },
    images: { type: "string", default: "5000" },
    only: { type: "string", default: "" },
  },
});
if (!["sqlite", "postgres"].includes(options.store)) throw new Error("--store is sqlite or postgres");
const scratch = await mkdtemp(join(tmpdir(), "berth-bench-"));
const data = new DataDirectory(join(scratch, "data"));
const postgres = options.store === "postgres" ? await TestPostgres.start({ fsync: true }) : undefined;
const victim = fork(new URL("fairness/victim.ts", import.meta.url));
const berth = (...args: string[]) =>
  outputOf(process.execPath, [compiled("cli/main.js"), ...args, "--data", data.root]);

async function storeFlags(): Promise<string[]> {
  if (!postgres) return [];
  const config = join(scratch, "config.yaml");
  await writeFile(config, JSON.stringify({ store: { url: postgres.url.replace("127.0.0.1", HOST_NAME) } }));
  return ["--config", config, "--host-port", String(postgres.port)];
}

/** Two ordinary users, of whom the second may also list all images. */
async function addUsers(): Promise<Login[]> {
  const access = await waitFor("the cluster's address", () => readAccess(data));
  const [admin, ca] = [adminClient(access), await readFile(caFile(data), "utf8")];
  const logins = [];
  for (const name of ["quiet", "busy"]) logins.push({ ...access, ca, token: (await addUser(admin, name)).token });
  await grant(admin, { role: "image-pruner", kind: "User", name: "busy" });
  await admin.close();
  return logins;
}

async function tell<T>(message: Login | "start" | "stop"): Promise<T> {
  victim.send(message);
  return (await once(victim, "message"))[0];
}

/** The victim's waits while `round` runs again and again, and how often it ran. */
async function during(round: () => Promise<unknown>): Promise<Waits & { rounds: number }> {
  await tell("start");
  let rounds = 0;
  for (const end = performance.now() + Number(options.seconds) * 1000; performance.now() < end; rounds++) await round();
  return { ...(await tell<Waits>("stop")), rounds };
}

function percentile99(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * 0.99) - 1] ?? Number.NaN;
}

function report(name: string, { pulls, pods, errors, rounds }: Waits & { rounds: number }, idle?: Waits): string[] {
  const [pull, pod] = [percentile99(pulls), percentile99(pods)];
  const isFair = !idle || (pull - percentile99(idle.pulls) <= TARGET_MS && pod - percentile99(idle.pods) <= TARGET_MS);
  for (const error of new Set(errors)) console.error(`${name}: ${error}`);
  const isMet = isFair && errors.length === 0;
  if (!isMet) process.exitCode = 1;
  const verdict = isMet ? "met" : "MISSED";
  return [name, idle ? String(rounds) : "", pull.toFixed(0), pod.toFixed(0), String(errors.length), verdict];
}

try {
  await berth("up", "--isolated", ...(await storeFlags()));
  const [quiet, busy] = await addUsers();
  await tell(quiet);
  const tenant = await Tenant.start(busy, "busy");
  const idle = await during(() => new Promise((resolve) => setTimeout(resolve, 100)));
  const rows = [report("Nothing", idle)];
  for (const [name, prepare] of Object.entries(loadsOf(tenant, Number(options.tags), Number(options.images)))) {
    if (!new RegExp(options.only, "i").test(name)) continue;
    rows.push(report(name, await during(await prepare()), idle));
    tenant.closeWatches();
    console.error(rows.at(-1)?.join("  "));
  }
  await tenant.close();
  const headings = [
    "THE OTHER USER'S WORK",
    "ROUNDS",
    "PULL P99, MS",
    "POD P99, MS",
    "ERRORS",
    `IDLE + ${TARGET_MS} MS`,
  ];
  console.log(table(headings, rows));
} finally {
  victim.kill();
  await berth("down", "--delete");
  await Promise.all([postgres?.destroy(), rm(scratch, { recursive: true, force: true })]);
}
