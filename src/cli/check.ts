import { formatKey } from "#core/kinds/objects";
import type { CheckFinding, CheckReport } from "#features/retention/check/schemas";
import { type ClientOptions, clientCommand, withClient } from "./client-command.ts";
import { examples } from "./command.ts";
import { count, printable, report } from "./output.ts";

const USERS_SHOWN = 10;

export const check = clientCommand("check", "could a new node pull every image that the cluster needs?")
  .option("--rescue", "restore lost images from the caches of the local cluster's nodes")
  .addHelpText("after", examples("berth check", "berth check -n shop -o json"))
  .action(async (options: ClientOptions & { rescue?: boolean }) => {
    const { ask } = await import("#features/retention/client");
    const { ImageChecks } = await import("#features/retention/check/schemas");
    const result = await withClient(options, async (client) => {
      const run = () => ask(client, ImageChecks, { namespace: options.namespace });
      return options.rescue ? (await import("./rescue.ts")).checkAndRescue(options, client, run) : run();
    });
    report(options, result, describeCheck);
    if (!result.ok) process.exitCode = 1;
  });

function describeCheck({ ok, checked, problems, warnings }: CheckReport): string {
  const failing = new Set(problems.map(({ image }) => image)).size;
  const verdict = ok
    ? `A new node could pull all that is needed: ${count(checked, "image")} checked.`
    : `A new node could not pull ${failing} of ${count(checked, "image")}.`;
  return [
    ...problems.map((finding) => describeFinding("Problem", finding)),
    ...warnings.map((finding) => describeFinding("Warning", finding)),
    verdict,
  ].join("\n\n");
}

function describeFinding(level: string, { image, cause, summary, usedBy }: CheckFinding): string {
  const users = usedBy.slice(0, USERS_SHOWN).map((user) => `${user.kind} ${formatKey(user)}`);
  if (usedBy.length > users.length) users.push(`and ${usedBy.length - users.length} more`);
  return [`${level}: ${image}`, `  ${cause}: ${summary}`, `  used by ${users.join(", ")}`].map(printable).join("\n");
}
