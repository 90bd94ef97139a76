import { Command } from "commander";
import { type ClientOptions, clientCommand, withClient } from "./client-command.ts";
import { duration, integerBetween } from "./command.ts";
import { report } from "./output.ts";

interface PruneOptions extends ClientOptions {
  confirm: boolean;
  keepYoungerThan?: string;
  keepTagRevisions?: number;
}

function pruneCommand(what: "images" | "trash", summary: string): Command {
  return clientCommand(what, summary)
    .option("--confirm", "really do it; without this, only report", false)
    .action(async (options: PruneOptions) => {
      const [{ ask }, { ImagePrunes, TrashPrunes }, { describePrune }] = await Promise.all([
        import("../retention/client.ts"),
        import("../retention/schemas.ts"),
        import("./prune-report.ts"),
      ]);
      const { namespace, confirm, keepYoungerThan, keepTagRevisions } = options;
      const spec = { namespace, confirm, keepYoungerThan, keepTagRevisions };
      const result = await withClient(options, (client) =>
        ask(client, what === "images" ? ImagePrunes : TrashPrunes, spec),
      );
      report(options, result, () => describePrune(result, what));
    });
}

export const prune = new Command("prune")
  .description("remove what nothing needs")
  .addCommand(
    pruneCommand("images", "move the images that nothing holds or tags to the trash")
      .option("--keep-younger-than <duration>", "keep what was pushed or tagged since then (default: 60m)", duration)
      .option("--keep-tag-revisions <n>", "keep this much of each tag's history (default: 3)", integerBetween(0, 1e9)),
  )
  .addCommand(
    pruneCommand("trash", "remove images from the trash for good, and free their bytes").option(
      "--keep-younger-than <duration>",
      "keep what was pruned since then (default: 336h)",
      duration,
    ),
  );
