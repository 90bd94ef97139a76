import { Failure, UsageError } from "#core/support/errors";
import { DataDirectory } from "#runtime/config/data-directory";
import { command, type DataOptions, examples, integerBetween } from "./command.ts";
import { print } from "./output.ts";

export const logs = command("logs [part]", "print the log of a part (default: berth); `berth status` lists them")
  .option("--tail <lines>", "print only the last lines", integerBetween(1, Number.MAX_SAFE_INTEGER))
  .addHelpText("after", examples("berth logs --tail 50", "berth logs node1-kubelet"))
  .action(async (named: string | undefined, options: DataOptions & { tail?: number }) => {
    const { loggedParts, readLog } = await import("#operations/cluster/logs");
    const { didYouMean } = await import("#core/support/nearest");
    const data = new DataDirectory(options.data);
    const part = named ?? "berth";
    const parts = await loggedParts(data);
    if (parts.length === 0) throw new Failure(`there are no logs in ${data.root}`);
    if (!parts.includes(part)) {
      throw new UsageError(`no part is named "${part}".${didYouMean(part, parts)} The parts are: ${parts.join(", ")}`);
    }
    const lines = (await readLog(data, part)).trimEnd().split("\n");
    print(lines.slice(-(options.tail ?? lines.length)).join("\n"));
  });
