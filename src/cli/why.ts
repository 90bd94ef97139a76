import { existsSync } from "node:fs";
import { UsageError } from "#core/support/errors";
import { streamUserFile } from "#core/support/files";
import type { Finding } from "#services/diagnose/finding";
import { ALL_KINDS, kindNamed, wordFor } from "#services/diagnose/live/kinds";
import { clientCommand } from "./client-command.ts";
import { examples } from "./command.ts";
import { printable, progress, report } from "./output.ts";
import type { NamedObject, WhyOptions } from "./why-live.ts";

const MAX_WIDTH = 120;
const KINDS = ALL_KINDS.map(wordFor).join(", ");

export const why = clientCommand("why [source] [name]", "name the root cause of a pod that will not start")
  .option("-A, --all-namespaces", "everything that is unhealthy in every project")
  .option("--direct", "read the cluster and ask registries from this machine, even where Berth's server could")
  .addHelpText(
    "after",
    `
The source is a file, or - for standard input: describe output, events, YAML, JSON, a log or a whole bug report.
Or it is KIND/NAME in a cluster, of any make. With no source, it is everything that is unhealthy in the project.
The kinds are ${KINDS}.`,
  )
  .addHelpText(
    "after",
    examples(
      "berth why dc/web -n shop",
      "berth why -A",
      "kubectl describe pod web-0 | berth why -",
      "journalctl -u kubelet | berth why -",
      "berth why report.txt -o json",
    ),
  )
  .action(async (source: string | undefined, name: string | undefined, options: WhyOptions) => {
    const named = source === undefined ? undefined : objectNamed(source, name);
    if (source !== undefined && !named) {
      if (options.allNamespaces || options.direct)
        throw new UsageError("-A and --direct are for a cluster, not for text");
      const { diagnoseText } = await import("#services/diagnose/index");
      const input = source === "-" ? process.stdin : streamUserFile(source, "the file");
      return show(options, { findings: await diagnoseText(input) });
    }
    const diagnosis = await (await import("./why-live.ts")).diagnoseCluster(named, options);
    await show(options, diagnosis);
    if (diagnosis.unseen.length > 0) progress(printable(`\nCould not read: ${diagnosis.unseen.join(", ")}`));
  });

/** Parses `pod/web`, or `pod web` as `oc` also takes it. Undefined if `source` is a file, which wins over an object. */
function objectNamed(source: string, second: string | undefined): NamedObject | undefined {
  if (second === undefined && (source === "-" || existsSync(source))) return undefined;
  const [word = "", name, ...deeper] = [...source.split("/"), ...(second === undefined ? [] : [second])];
  const kind = kindNamed(word);
  if (kind && name && deeper.length === 0) return { kind, name };
  // What looks like a path is left to fail as one.
  if (second === undefined && !kind && !/^[a-z]+\/[^/.]+$/i.test(source)) return undefined;
  throw new UsageError(printable(`"${source}" is neither a file nor KIND/NAME; the kinds are ${KINDS}`));
}

async function show<T extends { findings: Finding[] }>(options: WhyOptions, result: T): Promise<void> {
  const { describeFindings } = await import("#services/diagnose/report");
  const width = Math.min(process.stdout.columns || MAX_WIDTH, MAX_WIDTH);
  report(options, result, ({ findings }) => describeFindings(findings, width));
}
