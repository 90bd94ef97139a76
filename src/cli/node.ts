import { Command } from "commander";
import { DataDirectory } from "#runtime/config/data-directory";
import { command, type DataOptions, examples } from "./command.ts";
import { print, progress } from "./output.ts";

const lifecycle = () => import("#operations/cluster/node/lifecycle");

const add = command("add", "add a node with an empty image cache, verify it, and print its name")
  .addHelpText("after", examples("berth node add"))
  .action(async (options: DataOptions) => {
    const { addNode } = await lifecycle();
    print(await addNode(new DataDirectory(options.data), progress));
  });

function onNamedNode(verb: string, change: "stopNode" | "startNode" | "removeNode", summary: string): Command {
  return command(`${verb} <name>`, summary)
    .addHelpText("after", examples(`berth node ${verb} node2`))
    .action(async (name: string, options: DataOptions) => {
      await (await lifecycle())[change](new DataDirectory(options.data), name, progress);
    });
}

export const node = new Command("node")
  .description("add, stop, start or remove a node of the local cluster")
  .addHelpText("after", examples("berth node add"))
  .addCommand(add)
  .addCommand(onNamedNode("stop", "stopNode", "switch a node off; it keeps its images and volumes"))
  .addCommand(onNamedNode("start", "startNode", "switch a stopped node on, and verify it"))
  .addCommand(onNamedNode("remove", "removeNode", "delete a node, with its pods, images and volumes"));
