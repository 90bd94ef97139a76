import { type SpecTag, type StoredStream, streamTable } from "#core/images/streams";
import { formatKey, keyOf, type ObjectKey } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { identityOnly } from "#core/kube/informer";
import type { Db } from "#core/store/tables";
import { MINUTE, parseDuration, SECOND, timestamp } from "#core/support/duration";
import { backoff } from "#core/support/wait";
import { SYSTEM_USER } from "#runtime/auth/authority";
import { serviceAccountUser } from "#runtime/auth/service-account";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { nameOf, specTagsByName } from "../spec-tags.ts";
import { type OpenStream, openStream } from "../tag-target.ts";
import { LAST_CHECK } from "./annotations.ts";
import type { Importer } from "./importer.ts";
import { listRepository, lookUpTags, type TagImportResult } from "./lookups.ts";
import { changesStream, isPending, readImportStates, recordImports, type TagImportState } from "./record.ts";
import type { ImportSession } from "./session.ts";

/** The reasons of failures that are retried. */
const TRANSIENT = ["ServiceUnavailable", "TooManyRequests", "Timeout"];
const TIMEOUT_MS = 5 * MINUTE;
const ACTOR = { user: SYSTEM_USER.name, via: "import" };

/** When a stream is next imported. It is kept in memory, so that an import that finds no change writes nothing. */
interface Timers {
  scheduledAt: number;
  retryAt: number;
  retries: number;
}

interface Round {
  outcomes: TagImportResult[];
  /** Set if `spec.dockerImageRepository` was listed. */
  listing?: { failure?: StatusError };
}

/** Imports the spec tags that name an external image: when they change, on schedule, and after a transient failure. */
export function startImportController(context: LeaderContext, importer: Importer): void {
  const { store, signal } = context;
  const interval = parseDuration(importer.settings.interval);
  const timersByStream = new Map<string, Timers>();
  const importing = context.informer(streamTable, (stream) =>
    importsAnything(stream) ? identityOnly(stream) : undefined,
  );
  const streams = watch(importing, (stream, gone) => {
    if (gone) timersByStream.delete(formatKey(keyOf(stream)));
    return !gone && keyOf(stream);
  });
  startController(context, { name: "imports", watches: [streams], reconcile });

  async function reconcile(key: ObjectKey): Promise<{ againInMs: number } | undefined> {
    const state = await store.read((db) => readState(db, key));
    if (!state || !importsAnything(state.stream)) return undefined;
    const { stream, tags, progress } = state;
    const now = store.now();
    const lastCheck = Math.min(Date.parse(stream.metadata?.annotations?.[LAST_CHECK] ?? "") || 0, now);
    const timers = timersByStream.get(formatKey(key)) ?? { scheduledAt: lastCheck + interval, retryAt: 0, retries: 0 };
    timersByStream.set(formatKey(key), timers);

    const scheduled = tags.filter(({ importPolicy }) => importPolicy?.scheduled);
    const failing = tags.filter(({ name }) => TRANSIENT.includes(progress.get(name)?.failure?.reason ?? ""));
    const due = new Set(tags.filter((tag) => isPending(tag, progress.get(tag.name))));
    const [isRoundDue, isRetryDue] = [now >= timers.scheduledAt, failing.length > 0 && now >= timers.retryAt];
    for (const tag of [...(isRoundDue ? scheduled : []), ...(isRetryDue ? failing : [])]) due.add(tag);
    if (due.size > 0 || needsListing(stream)) await importTags(key, stream, [...due]);

    if (isRoundDue) timers.scheduledAt = store.now() + interval;
    if (isRetryDue) timers.retryAt = store.now() + backoff(timers.retries++, SECOND, interval);
    if (failing.length === 0) timers.retries = 0;
    const next = [scheduled.length > 0 && timers.scheduledAt, failing.length > 0 && timers.retryAt].filter(
      (at) => at !== false,
    );
    return next.length > 0 ? { againInMs: Math.max(Math.min(...next) - store.now(), 0) } : undefined;
  }

  async function importTags(key: ObjectKey, stream: StoredStream, tags: SpecTag[]): Promise<void> {
    const { project } = nameOf(stream);
    const principal = { project, stream: key.name, user: serviceAccountUser(project, "default") };
    const round = await importer.run(principal, signal, TIMEOUT_MS, (session) => lookUp(session, stream, tags));
    if (!(await store.read((db) => changesOf(db, key, stream, round)))) return;
    await store.write(async (tx) => {
      const changes = await changesOf(tx.db, key, stream, round);
      const check = round.listing?.failure?.message ?? timestamp(tx.now);
      if (changes) await recordImports(tx, changes, changes.outcomes, { actor: ACTOR, check });
    });
  }

  async function lookUp(session: ImportSession, stream: StoredStream, tags: SpecTag[]): Promise<Round> {
    const outcomes = await lookUpTags(session, stream, tags);
    if (!needsListing(stream)) return { outcomes };
    const listed = await listRepository(session, stream, stream.spec?.dockerImageRepository ?? "", {});
    if (listed instanceof StatusError) return { outcomes, listing: { failure: listed } };
    const own = specTagsByName(stream);
    const others = listed.filter(({ name }) => !own.get(name)?.from).slice(0, importer.settings.maxTags);
    const merged = others.map((tag) => ({ ...own.get(tag.name), ...tag }));
    return { outcomes: [...outcomes, ...(await lookUpTags(session, stream, merged))], listing: {} };
  }
}

function importedTags(stream: StoredStream): SpecTag[] {
  return (stream.spec?.tags ?? []).filter(({ from, reference }) => from?.kind === "DockerImage" && !reference);
}

function needsListing({ spec, metadata }: StoredStream): boolean {
  return Boolean(spec?.dockerImageRepository) && !metadata?.annotations?.[LAST_CHECK];
}

function importsAnything(stream: StoredStream): boolean {
  return needsListing(stream) || importedTags(stream).length > 0;
}

async function readState(
  db: Db,
  { namespace = "", name }: ObjectKey,
): Promise<(OpenStream & { tags: SpecTag[]; progress: Map<string, TagImportState> }) | undefined> {
  const found = await openStream(db, { project: namespace, stream: name });
  const tags = found ? importedTags(found.stream) : [];
  return found && { ...found, tags, progress: await readImportStates(db, found.repository, tags) };
}

/** The results of a round that need storing. A tag that was changed or deleted during its lookup is left alone. */
async function changesOf(
  db: Db,
  key: ObjectKey,
  before: StoredStream,
  round: Round,
): Promise<(OpenStream & { outcomes: TagImportResult[] }) | undefined> {
  const state = await readState(db, key);
  const identity = ({ metadata, spec }: StoredStream) => `${metadata?.uid} ${spec?.dockerImageRepository}`;
  if (!state || identity(state.stream) !== identity(before)) return undefined;
  const current = specTagsByName(state.stream);
  const outcomes = round.outcomes
    .filter(({ tag }) => current.get(tag.name)?.generation === tag.generation)
    .map(({ tag, result }) => ({ tag: { ...tag, ...current.get(tag.name), from: tag.from }, result }))
    .filter((outcome) => changesStream(outcome, state.progress.get(outcome.tag.name)));
  return outcomes.length > 0 || round.listing ? { ...state, outcomes } : undefined;
}
