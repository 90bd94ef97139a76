import { navigate } from "wouter/use-browser-location";
import { CONSOLE_PATH } from "#features/console/protocol";
import { CONSOLE_CALLBACK, CONSOLE_CLIENT, PROVIDER_PATH } from "#features/oauth/protocol";

// The console as a client of Berth's OAuth server. Only the tab that began a sign-in can finish it.

const PENDING_ITEM = "berth.sign-in";

interface Pending {
  state: string;
  verifier: string;
  /** The page to come back to. */
  page: string;
}

export async function goToProvider(): Promise<void> {
  const [state, verifier] = [randomText(), randomText()];
  const pending: Pending = { state, verifier, page: location.pathname + location.search };
  sessionStorage.setItem(PENDING_ITEM, JSON.stringify(pending));
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const challenge = { code_challenge: base64url(new Uint8Array(hash)), code_challenge_method: "S256" };
  const query = new URLSearchParams({ client_id: CONSOLE_CLIENT, response_type: "code", state, ...challenge });
  location.assign(`${PROVIDER_PATH}?${query}`);
}

export function isBackFromProvider(): boolean {
  return location.pathname === CONSOLE_CALLBACK;
}

/** Takes the answer out of the address. */
export function takeProviderAnswer(): { code: string; verifier: string } | { problem: string } {
  const answer = new URLSearchParams(location.search);
  const pending: Pending | null = JSON.parse(sessionStorage.getItem(PENDING_ITEM) ?? "null");
  sessionStorage.removeItem(PENDING_ITEM);
  navigate(pending?.page ?? `${CONSOLE_PATH}/`, { replace: true });
  if (!pending || pending.state !== answer.get("state")) return { problem: "this sign-in did not begin in this tab" };
  const code = answer.get("code");
  return code ? { code, verifier: pending.verifier } : { problem: answer.get("error_description") ?? "it was refused" };
}

function randomText(): string {
  return base64url(crypto.getRandomValues(new Uint8Array(32)));
}

function base64url(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}
