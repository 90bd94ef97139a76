import { useEffect, useEffectEvent, useState } from "react";
import { subscribe } from "./changes.ts";
import { hasCode, isPassing } from "./http.ts";
import { Reader } from "./kube.ts";

/** While it loads for the first time, it has neither data nor an error. */
export interface Query<T> {
  data?: T;
  error?: unknown;
}

interface Options {
  /** Also reads again after this many milliseconds, for what no watch reports. */
  every?: number;
  /** Keeps the first answer, for what the user is about to confirm. */
  once?: boolean;
}

const RETRY_MS = 2000;

/** A busy collection must not keep the server at work for one page, least of all on a costly question. */
function restAfter(tookMs: number): number {
  return Math.max(250, tookMs > 3000 ? 4 * tookMs : 0);
}

/** Loads, and loads again whenever something that it read changes. `key` must cover all that `load` depends on. */
export function useQuery<T>(
  key: unknown[],
  load: (api: Reader) => Promise<T>,
  { every, once }: Options = {},
): Query<T> {
  const id = JSON.stringify(key);
  const [state, setState] = useState<Query<T> & { id?: string }>({});
  const loadNow = useEffectEvent(load);
  const interval = useEffectEvent(() => every);

  useEffect(() => {
    const ending = new AbortController();
    let [isBusy, isOutdated] = [false, false];
    let timer: number | undefined;
    let watched = { sources: new Set<string>(), unsubscribe() {} };

    function onChange(): void {
      if (isBusy) isOutdated = true;
      else void run();
    }

    async function run(): Promise<void> {
      clearTimeout(timer);
      [isBusy, isOutdated] = [true, false];
      const [api, startedAt] = [new Reader(ending.signal), performance.now()];
      // Read first, so that the last load starts after the reason for polling has ended.
      const nextIn = interval();
      // Already now, since a change may come between two reads of one load.
      const unsubscribe = subscribe({ sources: api.sources, onChange });
      const outcome: Query<T> = await loadNow(api).then(
        (data) => ({ data }),
        (error: unknown) => ({ error }),
      );
      if (ending.signal.aborted) return unsubscribe();
      // What was shown and watched stays, through a restart of the server.
      const willPass = isPassing(outcome.error) || hasCode(outcome.error, 401);
      setState((before) => ({ id, ...(willPass && before.id === id && { data: before.data }), ...outcome }));
      if (willPass) for (const source of watched.sources) api.sources.add(source);
      watched.unsubscribe();
      if (once && !outcome.error) return unsubscribe();
      watched = { sources: api.sources, unsubscribe };
      timer = window.setTimeout(
        () => {
          isBusy = false;
          if (isOutdated) void run();
          else runAfter(willPass ? RETRY_MS : nextIn);
        },
        restAfter(willPass ? 0 : performance.now() - startedAt),
      );
    }

    function runAfter(ms: number | undefined): void {
      if (ms) timer = window.setTimeout(() => (document.hidden ? runAfter(ms) : run()), ms);
    }

    void run();
    return () => {
      ending.abort();
      clearTimeout(timer);
      watched.unsubscribe();
    };
  }, [id, once]);

  return state.id === id ? state : {};
}
