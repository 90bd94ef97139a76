import { Failure, hasCode, messageOf } from "#core/support/errors";
import type { ClusterSettings, PublishedPorts } from "./settings.ts";
import { type ListeningSocket, openListener } from "./supervisor/sockets.ts";

const LOOPBACK = "127.0.0.1";

/** Opens the cluster's sockets on the host. Each gets the port that it last had, or a free one if that is taken. */
export async function publishPorts({
  ports,
  config,
}: ClusterSettings): Promise<Record<keyof PublishedPorts, ListeningSocket>> {
  const { bind, ports: chosen } = config.router;
  const opened: ListeningSocket[] = [];
  const publish = async (host: string, port: number, isChosen = false) => {
    const listener = await openListener({ host, port }).catch((error: unknown) => {
      if (hasCode(error, "EADDRINUSE") && !isChosen) return openListener({ host, port: 0 });
      for (const each of opened) each.close();
      const cause = hasCode(error, "EADDRINUSE") ? "it is in use, and router.ports asks for it" : messageOf(error);
      throw new Failure(`cannot listen on port ${port} of ${host}: ${cause}`);
    });
    opened.push(listener);
    return listener;
  };
  return {
    api: await publish(LOOPBACK, ports.api),
    berth: await publish(LOOPBACK, ports.berth),
    http: await publish(bind, chosen.http ?? ports.http, Boolean(chosen.http)),
    https: await publish(bind, chosen.https ?? ports.https, Boolean(chosen.https)),
  };
}
