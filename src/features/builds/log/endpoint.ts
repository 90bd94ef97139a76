import { keyOf, subresourceType } from "#core/kinds/objects";
import type { Store } from "#core/store/store";
import { SECOND, timestamp } from "#core/support/duration";
import { badRequest } from "#runtime/api/errors";
import { isTrue, wholeNumber } from "#runtime/api/query";
import type { Call, Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { isOver, phaseOf } from "../phases.ts";
import { type Build, Builds } from "../schema.ts";
import type { BuildServices } from "../services.ts";
import { buildTable } from "../tables.ts";
import { endOf, type LogLine, linesIn, piecesFrom } from "./stored.ts";

const PIECES_AT_ONCE = 50;

type Options = ReturnType<typeof optionsOf>;

/** A build's log. It is read from the store, so it is the same from every replica, with or without the pod. */
export function logEndpoint({ builds, context: { store } }: BuildServices): Endpoint {
  return {
    type: subresourceType(Builds, "BuildLog"),
    schema: kindSchema("The log of a build.", {}),
    storage: {
      async stream(call) {
        const options = optionsOf(call, store.now());
        const build = await builds.get(call);
        return format(readLog(store, build, options.follow, call.signal), options);
      },
    },
  };
}

function optionsOf(call: Call, now: number) {
  const { query } = call;
  if (isTrue(query.get("previous"))) throw badRequest("a build runs once; for an earlier build, give its own name");
  const number = (name: string) => (query.has(name) ? wholeNumber(call, name) : undefined);
  const [sinceTime, sinceSeconds] = [query.get("sinceTime"), number("sinceSeconds")];
  const since = sinceTime ? Date.parse(sinceTime) : sinceSeconds && now - sinceSeconds * SECOND;
  if (Number.isNaN(since)) throw badRequest(`sinceTime must be a time such as ${timestamp(now)}`);
  const [follow, timestamps] = [isTrue(query.get("follow")), isTrue(query.get("timestamps"))];
  return { follow, timestamps, since, tailLines: number("tailLines"), limitBytes: number("limitBytes") };
}

/** First all that there is, as one batch, and then what comes. A build's log is whole before the build is over. */
async function* readLog(store: Store, build: Build, follow: boolean, signal: AbortSignal): AsyncGenerator<LogLine[]> {
  let position = 0;
  let lastRemark: string | undefined;
  while (!signal.aborted) {
    const seen = store.commits;
    const current = await buildTable.get(store.db, keyOf(build));
    if (!current || current.metadata?.uid !== build.metadata?.uid) return;
    const batches: LogLine[][] = [];
    for (let more = true; more; ) {
      const pieces = await piecesFrom(store.db, build, position, PIECES_AT_ONCE);
      for (const piece of pieces) {
        const lines = linesIn(piece);
        const gap = { time: lines[0]?.time ?? "", text: "[The log is too long, and its middle is left out.]" };
        batches.push(piece.start > position ? [gap, ...lines] : lines);
        position = endOf(piece);
      }
      more = pieces.length === PIECES_AT_ONCE;
    }
    const remark = remarkOn(current, follow);
    if (remark && remark !== lastRemark) {
      batches.push([{ time: current.status?.completionTimestamp ?? timestamp(store.now()), text: remark }]);
    }
    lastRemark = remark;
    yield batches.flat();
    if (!follow || isOver(current)) return;
    await store.changedSince(seen, signal);
  }
}

/** What the pod cannot say itself: why it has not started, or how the build ended. */
function remarkOn(build: Build, follow: boolean): string | undefined {
  const { reason, message } = build.status ?? {};
  const phase = phaseOf(build);
  if (message) return `[${phase}${reason ? `, ${reason}` : ""}] ${message}`;
  return !follow && (phase === "New" || phase === "Pending") ? `[${phase}] The build has not started yet.` : undefined;
}

async function* format(batches: AsyncIterable<LogLine[]>, options: Options): AsyncGenerator<Uint8Array> {
  let { tailLines, limitBytes: room = Number.POSITIVE_INFINITY } = options;
  const { since, timestamps } = options;
  for await (const batch of batches) {
    const recent = since ? batch.filter(({ time }) => Date.parse(time) >= since) : batch;
    const lines = tailLines === undefined ? recent : recent.slice(Math.max(recent.length - tailLines, 0));
    tailLines = undefined;
    const bytes = Buffer.from(lines.map(({ time, text }) => (timestamps ? `${time} ${text}\n` : `${text}\n`)).join(""));
    if (bytes.length > 0) yield bytes.subarray(0, room);
    room -= bytes.length;
    if (room <= 0) return;
  }
}
