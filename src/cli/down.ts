import { DataDirectory } from "#runtime/config/data-directory";
import { command, type DataOptions, examples } from "./command.ts";
import { print, progress } from "./output.ts";

export const down = command("down", "stop the local cluster, or the server that runs alone")
  .option("--delete", "also delete the data directory, with every image and object in it")
  .addHelpText("after", examples("berth down", "berth down --delete --data /tmp/trial"))
  .action(async (options: DataOptions & { delete?: boolean }) => {
    const { stopCluster } = await import("#operations/cluster/down");
    const { stopServer } = await import("#runtime/config/process");
    const data = new DataDirectory(options.data);
    const stopped = (await stopCluster(data, progress)) || ((await data.isClaimed()) && (await stopServer(data)));
    if (!options.delete)
      return print(stopped ? `Stopped. The data stays in ${data.root}` : `Nothing runs from ${data.root}`);

    const others = await data.delete();
    const deleted = others.length === 0 ? data.root : `Berth's files in ${data.root}, and left ${others.join(", ")}`;
    print(`Deleted ${deleted}`);
  });
