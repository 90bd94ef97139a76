import { keyOf, subresourceType } from "#core/kinds/objects";
import type { Store } from "#core/store/store";
import { SECOND, timestamp } from "#core/support/duration";
import { fairPace } from "#core/support/fair-queue";
import { pauseUnlessAborted } from "#core/support/wait";
import { badRequest } from "#runtime/api/errors";
import { isTrue, wholeNumber } from "#runtime/api/query";
import type { Call, Endpoint } from "#runtime/api/resource";
import { kindSchema } from "#runtime/api/schema";
import { flowOf } from "#runtime/auth/flows";
import { isOver, phaseOf } from "../phases.ts";
import { type Build, Builds } from "../schema.ts";
import type { BuildServices } from "../services.ts";
import { buildTable } from "../tables.ts";
import { endOf, type LogLine, linesIn, piecesFrom, startOfTail } from "./stored.ts";

/** Every write to the store wakes a follower, so it reads no more often than this. */
const FOLLOW_EVERY_MS = 200;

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
        return format(readLog(store, build, options, call), options);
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

/** A piece at a time: first all that there is, and then what comes. A build's log is whole before the build is over. */
async function* readLog(
  store: Store,
  build: Build,
  { follow, tailLines }: Options,
  { user, signal }: Call,
): AsyncGenerator<LogLine[]> {
  const pace = fairPace(flowOf(user));
  let [position, skip] = [0, 0];
  let lastRemark: string | undefined;
  for (let isFirst = true; !signal.aborted; isFirst = false) {
    const seen = store.commits;
    const current = await buildTable.get(store.db, keyOf(build));
    if (!current || current.metadata?.uid !== build.metadata?.uid) return;
    const remark = remarkOn(current, follow);
    if (isFirst && tailLines !== undefined) {
      // The remark is the last line.
      const lines = Math.max(tailLines - (remark ? 1 : 0), 0);
      ({ start: position, skip } = await startOfTail(store.db, build, lines, pace));
      if (tailLines === 0) lastRemark = remark;
    }
    for await (const piece of piecesFrom(store.db, build, position, pace)) {
      const lines = linesIn(piece).slice(skip);
      const gap = { time: lines[0]?.time ?? "", text: "[The log is too long, and its middle is left out.]" };
      yield piece.start > position ? [gap, ...lines] : lines;
      [position, skip] = [endOf(piece), 0];
      await pace();
    }
    if (remark && remark !== lastRemark) {
      yield [{ time: current.status?.completionTimestamp ?? timestamp(store.now()), text: remark }];
    }
    lastRemark = remark;
    if (!follow || isOver(current)) return;
    await pauseUnlessAborted(FOLLOW_EVERY_MS, signal);
    await store.changedSince(seen, signal);
    await pace();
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
  let { limitBytes: room = Number.POSITIVE_INFINITY } = options;
  const { since, timestamps } = options;
  for await (const batch of batches) {
    const lines = since ? batch.filter(({ time }) => Date.parse(time) >= since) : batch;
    const bytes = Buffer.from(lines.map(({ time, text }) => (timestamps ? `${time} ${text}\n` : `${text}\n`)).join(""));
    if (bytes.length > 0) yield bytes.subarray(0, room);
    room -= bytes.length;
    if (room <= 0) return;
  }
}
