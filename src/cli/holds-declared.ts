import { resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { shortDigest } from "#core/images/digest";
import { formatPulled, formatRepository, type LocalReference, RegistryNames } from "#core/images/registry-names";
import { hasReason, type StatusError } from "#core/kinds/status";
import type { KubeClient } from "#core/kube/client";
import { uniqueBy } from "#core/support/collections";
import { mapConcurrently } from "#core/support/concurrency";
import { parseDuration } from "#core/support/duration";
import { Failure, UsageError } from "#core/support/errors";
import { Memo } from "#core/support/memo";
import type { ImageHold } from "#features/retention/holds/schemas";
import type { CatalogSource } from "#services/holds/search/catalog";
import { type ClientOptions, clientCommand, withClient } from "./client-command.ts";
import { examples } from "./command.ts";
import { printable, progress, report } from "./output.ts";

interface Options extends ClientOptions {
  from?: string;
  reason?: string;
  until?: string;
}

interface Target {
  reference: LocalReference;
  /** The manifest file that names the image. */
  file?: string;
  guess?: boolean;
}

const REVIEWS_AT_ONCE = 8;

export const addHold = clientCommand(
  "add [image]",
  "keep an image for a user that Berth cannot see, such as another cluster",
)
  .option("--reason <text>", "who needs it, and why (with --from, the default names the path)")
  .option("--until <time>", "when the hold ends: a date, a time such as 2030-01-31T12:00:00Z, or a duration", endTime)
  .option("--from <path>", "every image of this registry that a file or a folder of manifests names")
  .addHelpText(
    "after",
    examples(
      'berth holds add shop/app:v1 --reason "the cluster in the east runs it"',
      "berth holds add --from ./deploy --until 30d",
    ),
  )
  .action(async (image: string | undefined, _: unknown, command: Command) => {
    const options = optionsOf(command, image);
    const { from, until, reason = from && `the manifests in ${resolve(from)} name it` } = options;
    if (!reason?.trim()) throw new UsageError("say who needs the image, with --reason");
    const { declareHold } = await import("#features/retention/holds/declare");
    const added: ImageHold[] = [];
    await withClient(options, async (client) => {
      for (const { reference, file, guess } of await findTargets(client, image, options)) {
        try {
          added.push(await declareHold(client, reference, { reason, until }));
        } catch (error) {
          if (!hasReason(error, "Invalid", "Forbidden", "NotFound")) throw error;
          // One stale manifest must not leave the images of the others unheld.
          const problem = `cannot hold ${formatPulled(reference)}: ${describeRefusal(error)}`;
          progress(printable(`${guess ? "warning" : "error"}: ${file ? `${file}: ` : ""}${problem}`));
          if (!guess) process.exitCode = 1;
        }
      }
    });
    if (added.length > 0 || options.output === "json") reportHolds(options, "Held", added);
  });

export const removeHold = clientCommand("remove [image]", "end holds that were added with `berth holds add`")
  .option("--reason <text>", "only the holds with this reason")
  .option("--from <path>", "every image of this registry that a file or a folder of manifests names")
  .addHelpText("after", examples("berth holds remove shop/app:v1"))
  .action(async (image: string | undefined, _: unknown, command: Command) => {
    const options = optionsOf(command, image);
    const { withdrawHolds } = await import("#features/retention/holds/declare");
    const removed: ImageHold[] = [];
    await withClient(options, async (client) => {
      for (const { reference } of await findTargets(client, image, options)) {
        removed.push(...(await withdrawHolds(client, reference, options.reason?.trim())));
      }
    });
    if (removed.length === 0) {
      throw new Failure(
        `no such hold was added for ${image ?? options.from}; a workload's holds end with the workload`,
      );
    }
    reportHolds(options, "Released", removed);
  });

/** Flags count before the word `add` too: a --data or --server that was ignored would reach another server. */
function optionsOf(command: Command, image: string | undefined): Options {
  const own = Object.entries(command.opts()).filter(([key]) => command.getOptionValueSource(key) !== "default");
  const options = { ...command.parent?.opts(), ...Object.fromEntries(own) } as Options;
  if ((image === undefined) === (options.from === undefined)) throw new UsageError("give either an image or --from");
  return options;
}

async function findTargets(
  client: KubeClient,
  image: string | undefined,
  { from, namespace }: Options,
): Promise<Target[]> {
  const { ask } = await import("#features/retention/client");
  const { ReferenceReviews } = await import("#features/retention/holds/schemas");
  const { referencesAt } = await import("#features/retention/holds/manifest-files");
  const answer = await ask(client, ReferenceReviews, { reference: image, namespace });
  const { names, shortNames, images, repositories = [] } = answer;
  if (from === undefined) {
    if (images.length === 0) throw new Failure(`no repository that you may pull from has ${image}`);
    return images.map((reference) => ({ reference }));
  }
  // The files are searched on this machine, so that the secrets in them are not sent to the server.
  const [internal = ""] = names;
  const answers = new Memo();
  const review = (reference: string) => answers.once(reference, () => ask(client, ReferenceReviews, { reference }));
  const contents: CatalogSource = {
    repositories,
    tagsOf: async (repository) => (await review(formatRepository(repository))).tags ?? [],
    locate: async (digests) =>
      (await mapConcurrently(digests, REVIEWS_AT_ONCE, review)).flatMap(({ images }) => images),
  };
  const registry = new RegistryNames({ internal, published: internal, others: names, shortNames });
  const found = await referencesAt(from, { names: registry, contents }, namespace, progress);
  if (found.length === 0)
    throw new Failure(`nothing in ${from} names an image of this registry, which is ${names.join(", ")}`);
  const certainFirst = found.toSorted((a, b) => Number(a.guess) - Number(b.guess));
  return uniqueBy(certainFirst, ({ reference }) => JSON.stringify([reference.tag, formatPulled(reference)]));
}

function describeRefusal({ details, message }: StatusError): string {
  const causes = details?.causes?.map(({ field, message }) => (field === "spec" ? message : `${field}: ${message}`));
  return causes?.join(", ") ?? message;
}

function reportHolds(options: Options, verb: string, declared: ImageHold[]): void {
  const holds = declared.map(({ metadata: { namespace, name } = {}, spec: { stream, digest = "", ...rest } }) => ({
    digest,
    repository: `${namespace}/${stream}`,
    holder: { kind: "ImageHold", namespace, name },
    ...rest,
  }));
  const lines = holds.map(({ repository, tag, digest, until, reason }) =>
    printable(
      `${verb} ${repository}${tag ? `:${tag}` : ""}@${shortDigest(digest)}${until ? ` until ${until}` : ""}: ${reason}`,
    ),
  );
  report(options, { holds }, () => lines.join("\n"));
}

/** A time with no zone is local, and a date lasts to its end, so that a hold never ends before it was meant to. */
export function endTime(text: string): string {
  const [, date, clock] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d)?))?$/.exec(text) ?? [];
  try {
    // Date would take February 30 for a day in March.
    if (date && !new Date(date).toISOString().startsWith(date)) throw new RangeError();
    const end = new Date(date ? `${date}T${clock ?? "23:59:59"}` : Date.now() + parseDuration(text));
    return end.toISOString().replace(".000Z", "Z");
  } catch {
    throw new InvalidArgumentError("Expected a date (2030-01-31), a time (2030-01-31T12:00:00Z) or a duration (30d).");
  }
}
