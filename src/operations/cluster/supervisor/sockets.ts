import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import type { TcpAddress } from "./protocol.ts";

/** A listening socket that is to be handed to a child. It stays in the network namespace that it was opened in. */
export interface ListeningSocket {
  readonly descriptor: number;
  readonly port: number;
  /** Call it once the child has started, or this process would take some of the connections. */
  close(): void;
}

export async function openListener(endpoint: TcpAddress): Promise<ListeningSocket> {
  const server = createServer((tooEarly) => tooEarly.destroy()).listen(endpoint);
  await once(server, "listening");
  // Node.js has no public way to learn a server's descriptor.
  const { fd } = (server as unknown as { _handle: { fd: number } })._handle;
  return { descriptor: fd, port: (server.address() as AddressInfo).port, close: () => server.close() };
}

/** Passes each connection of an inherited listening socket on to `target`. */
export function relay(descriptor: number, target: TcpAddress): void {
  const options = { allowHalfOpen: true, noDelay: true };
  createServer(options, (client) => {
    const server = connect({ ...target, ...options });
    client.on("error", () => server.destroy()).pipe(server);
    server.on("error", () => client.destroy()).pipe(client);
  }).listen({ fd: descriptor });
}
