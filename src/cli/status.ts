import type { ClusterStatus, PartStatus } from "#operations/cluster/status";
import { DataDirectory } from "#runtime/config/data-directory";
import { command, type DataOptions, examples, outputOption, type ReportOptions } from "./command.ts";
import { report, table } from "./output.ts";

type Status = { data: string; healthy: boolean } & (
  | ({ mode: "cluster" } & ClusterStatus)
  | { mode: "alone"; url?: string; parts: PartStatus[] }
  | { mode: "limited"; url: string; parts: Pick<PartStatus, "name" | "problem">[] }
  | { mode: "stopped"; parts: [] }
);

export const status = command("status", "show the health of each part; exit 1 unless all is well")
  .addOption(outputOption())
  .addHelpText("after", examples("berth status -o json"))
  .action(async (options: DataOptions & ReportOptions) => {
    const found = await inspect(options.data);
    report(options, found, describe);
    if (!found.healthy) process.exitCode = 1;
  });

async function inspect(dataFlag: string | undefined): Promise<Status> {
  const { probeParts, clusterStatus } = await import("#operations/cluster/status");
  const directory = new DataDirectory(dataFlag);
  const data = directory.root;
  const stopped: Status = { data, healthy: false, mode: "stopped", parts: [] };
  if (!(await directory.isClaimed())) return stopped;

  const { readAccess } = await import("#runtime/config/access");
  const access = await readAccess(directory);
  if (access && directory.wasStartedByRoot()) {
    const parts = Object.entries(await probeParts(directory, access)).map(([name, problem]) => ({ name, problem }));
    return { data, healthy: parts.every(({ problem }) => !problem), mode: "limited", url: access.url, parts };
  }

  const cluster = await clusterStatus(directory);
  if (cluster) {
    const healthy = cluster.verified && cluster.parts.every(({ problem }) => !problem);
    return { data, healthy, mode: "cluster", ...cluster };
  }
  const { runningServer } = await import("#runtime/config/process");
  if (!(await runningServer(directory))) return stopped;
  const url = access?.url;
  return { data, healthy: true, mode: "alone", url, parts: [{ name: "berth", state: "running", restarts: 0 }] };
}

function describe(found: Status): string {
  if (found.mode === "stopped") return `Nothing runs from ${found.data}`;
  if (found.mode === "alone") return `Berth runs alone from ${found.data}, at ${found.url}`;
  if (found.mode === "limited") {
    const answers = found.parts.map(({ name, problem }) => [name, problem ?? "well"]);
    return `Root started Berth from ${found.data}. With sudo, this also shows each process.\n\n${table(["PART", "HEALTH"], answers)}`;
  }
  const rows = found.parts.map(({ name, state, pid, restarts, problem }) => [
    name,
    state,
    String(pid ?? ""),
    String(restarts),
    problem ?? "",
  ]);
  return [
    `${found.isolated ? "An isolated" : "A"} cluster runs from ${found.data}${found.verified ? "" : ", but is not verified"}`,
    `Kubernetes: ${found.apiServer}  Berth: ${found.url}  Router: ${found.router?.http}, TLS ${found.router?.https}`,
    "",
    table(["PART", "STATE", "PID", "RESTARTS", "PROBLEM"], rows),
  ].join("\n");
}
