import { parseDuration } from "#core/support/duration";
import { type AuditEvent, SignInAnnotation } from "#runtime/audit/event";
import { type ClientOptions, clientCommand, withClient } from "./client-command.ts";
import { duration, examples, integerBetween } from "./command.ts";
import { print, progress, table } from "./output.ts";

type Options = ClientOptions & { user?: string; verb?: string; resource?: string; since?: string; limit: number };

export const audit = clientCommand("audit", "show who signed in, changed something, read a Secret or ran exec")
  .option("--user <name>", "only what this user did")
  .option("--verb <verb>", "only this verb, such as login, create or delete")
  .option("--resource <plural>", "only this resource, such as secrets or pods/exec")
  .option("--since <duration>", "only what is younger, such as 1h", duration)
  .option("--limit <n>", "show this many of the latest events", integerBetween(1, 1_000_000), 200)
  .addHelpText("after", examples("berth audit -n shop --since 1h", "berth audit --resource pods/exec -o json"))
  .action(async (options: Options) => {
    const events = await latestEvents(options);
    if (options.output === "json") for (const event of events) print(JSON.stringify(event));
    else if (events.length === 0) print("No event matches.");
    else print(table(["TIME", "USER", "VERB", "RESOURCE", "PROJECT", "NAME", "STATUS"], events.map(rowOf)));
  });

/** Oldest first, as in a log. */
async function latestEvents(options: Options): Promise<AuditEvent[]> {
  const { AuditReviews, MAX_PAGE } = await import("#features/audit/schema");
  const { ask } = await import("#features/retention/client");
  const { user, namespace, verb, resource, limit } = options;
  const since = options.since && new Date(Math.max(0, Date.now() - parseDuration(options.since))).toISOString();
  const filter = { user, namespace, verb, resource, since };
  return withClient(options, async (client) => {
    const events: AuditEvent[] = [];
    let next: string | undefined;
    do {
      const spec = { ...filter, limit: Math.min(limit - events.length, MAX_PAGE), continue: next };
      const page = await ask(client, AuditReviews, spec);
      events.push(...page.events);
      next = page.continue;
    } while (next && events.length < limit);
    if (next) progress(`These are the latest ${limit} events; --limit shows more.`);
    return events.reverse();
  });
}

function rowOf(event: AuditEvent): string[] {
  const { user, impersonatedUser, objectRef, annotations = {} } = event;
  const { resource = annotations[SignInAnnotation.method], subresource, namespace = "" } = objectRef ?? {};
  const isDryRun = /[?&]dryRun=/.test(event.requestURI) && event.stage !== "ResponseStarted";
  return [
    event.requestReceivedTimestamp.replace(/\.\d+/, ""),
    impersonatedUser ? `${user.username} as ${impersonatedUser.username}` : user.username,
    isDryRun ? `${event.verb} (dry run)` : event.verb,
    [resource, subresource].filter(Boolean).join("/"),
    namespace,
    objectRef?.name ?? annotations[SignInAnnotation.username] ?? "",
    String(event.responseStatus?.code ?? ""),
  ];
}
