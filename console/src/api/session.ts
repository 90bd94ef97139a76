import { createContext, use, useEffect, useState } from "react";
import { messageOf } from "#core/support/errors";
import { type ConsoleSession, SESSION_PATH, type SignIn } from "#features/console/protocol";
import { call, isTransient, KEY_ITEM, refusals } from "./http.ts";
import { isBackFromProvider, takeProviderAnswer } from "./oauth.ts";

export type SessionState =
  | { state: "unknown"; problem?: string }
  | { state: "out"; problem?: string }
  | { state: "in"; session: ConsoleSession };

export const SessionContext = createContext<ConsoleSession | undefined>(undefined);

export function useSession(): ConsoleSession {
  const session = use(SessionContext);
  if (!session) throw new Error("no one is signed in");
  return session;
}

/** Who is signed in. It follows other tabs, and takes the secret of a one-time link out of the address at once. */
export function useSessionState() {
  const [auth, setAuth] = useState<SessionState>({ state: "unknown" });
  const [actions] = useState(() => actionsFor(setAuth));

  useEffect(() => {
    const ending = new AbortController();
    const { signal } = ending;
    function takeLink(): boolean {
      const link = new URLSearchParams(location.hash.slice(1)).get("link");
      if (!link) return false;
      history.replaceState(null, "", location.pathname + location.search);
      void actions.signIn({ link });
      return true;
    }
    addEventListener("hashchange", takeLink, { signal });
    addEventListener("storage", ({ key }) => key === KEY_ITEM && void actions.confirm(), { signal });
    // The cluster too may refuse a token, for a moment, so the session decides.
    refusals.addEventListener("refused", () => void actions.confirm(), { signal });
    if (isBackFromProvider()) void actions.finishProviderSignIn();
    else if (!takeLink()) void actions.confirm();
    return () => ending.abort();
  }, [actions]);

  return { auth, ...actions };
}

function actionsFor(set: (change: (before: SessionState) => SessionState) => void) {
  let isAsking = false;

  async function confirm(): Promise<void> {
    if (isAsking) return;
    isAsking = true;
    try {
      const session = localStorage.getItem(KEY_ITEM) ? await call<ConsoleSession>(SESSION_PATH) : undefined;
      set(() => (session ? { state: "in", session } : { state: "out" }));
    } catch (error) {
      if (isTransient(error)) {
        set((before) => (before.state === "unknown" ? { ...before, problem: messageOf(error) } : before));
        setTimeout(confirm, 2000);
      } else {
        set(({ state }) => ({ state: "out", problem: state === "in" ? "your session has ended" : undefined }));
      }
    } finally {
      isAsking = false;
    }
  }

  async function signIn(proof: SignIn): Promise<void> {
    isAsking = true;
    try {
      const { key, ...session } = await call<ConsoleSession & { key: string }>(SESSION_PATH, {
        method: "POST",
        body: proof,
      });
      localStorage.setItem(KEY_ITEM, key);
      set(() => ({ state: "in", session }));
    } catch (error) {
      set(() => ({ state: "out", problem: messageOf(error) }));
    } finally {
      isAsking = false;
    }
  }

  async function finishProviderSignIn(): Promise<void> {
    const answer = takeProviderAnswer();
    if ("code" in answer) await signIn(answer);
    else set(() => ({ state: "out", problem: answer.problem }));
  }

  /** Without its key the session is of no use, even if the server cannot be told. */
  async function signOut(): Promise<void> {
    await call(SESSION_PATH, { method: "DELETE" }).catch(() => undefined);
    localStorage.removeItem(KEY_ITEM);
    set(() => ({ state: "out" }));
  }

  return { confirm, signIn, finishProviderSignIn, signOut };
}
