import { type ClusterCommandOptions, clusterCommand, withCluster } from "./cluster-command.ts";
import { examples, outputOption, type ReportOptions } from "./command.ts";
import { count, report } from "./output.ts";

export const uninstall = clusterCommand("uninstall", "remove Berth from a cluster; workloads keep running")
  .option("--delete-data", "also delete its volume claim, with every image, and its certificates and configuration")
  .addOption(outputOption())
  .addHelpText("after", examples("berth uninstall --context staging"))
  .action(async (options: ClusterCommandOptions & ReportOptions & { deleteData?: boolean }) => {
    const { deleteData = false } = options;
    const { uninstall } = await import("#operations/install/uninstall");
    const outcome = await withCluster(options, (context) => uninstall(context, { deleteData }));
    report(options, outcome, ({ removed, released }) => {
      if (removed === 0) return "Berth is not installed there.";
      const data = deleteData
        ? "Its data is deleted, but for any in PostgreSQL or a bucket."
        : "Its data stays, for berth install to find; --delete-data removes it.";
      return `Berth is removed, and ${count(released, "object")} that it managed can go on without it. ${data}`;
    });
  });
