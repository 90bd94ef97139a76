import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A load balancer on loopback, which gives each new connection to the next of its ports. */
export class Balancer {
  readonly #connections = new Map<number, Set<Socket>>();
  readonly #server = createServer({ noDelay: true }, (client) => this.#forward(client));
  #turn = 0;

  /** Gives its own port. */
  async listen(): Promise<number> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    return (this.#server.address() as AddressInfo).port;
  }

  add(port: number): void {
    this.#connections.set(port, new Set());
  }

  /** As after a failed health check, its connections are cut. */
  remove(port: number): void {
    for (const socket of this.#connections.get(port) ?? []) socket.destroy();
    this.#connections.delete(port);
  }

  close(): void {
    for (const port of this.#connections.keys()) this.remove(port);
    this.#server.close();
  }

  #forward(client: Socket): void {
    const backend = [...this.#connections][this.#turn++ % this.#connections.size];
    if (!backend) return void client.destroy();
    const [port, open] = backend;
    const server = connect({ host: "127.0.0.1", port, noDelay: true });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      open.add(from);
      from.pipe(to);
      from.on("error", () => to.destroy()).on("close", () => open.delete(from));
    }
  }
}
