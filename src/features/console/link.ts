import type { KubeClient } from "#core/kube/client";
import { Failure } from "#core/support/errors";
import { CONSOLE_PATH } from "./protocol.ts";
import { ConsoleLinks } from "./schemas.ts";
import { newSecret, seal } from "./sealing.ts";

/** Makes a one-time link for a token. Its secret is in the fragment, which no browser sends and no proxy logs. */
export async function makeLink(client: KubeClient, token: string, serverUrl?: string) {
  const secret = newSecret();
  const { status } = await client.create(ConsoleLinks, { spec: seal(token, secret) });
  const origin = serverUrl ?? status?.url;
  if (!origin) throw new Failure("the server runs in a pod and does not know its address; give it with --url");
  return { url: `${origin}${CONSOLE_PATH}/#link=${secret}`, expiresAt: status?.expiresAt };
}
