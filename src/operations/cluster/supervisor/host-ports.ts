// The program behind --host-port. It runs in the host's network, with a listening socket from the cluster's
// for each port on its command line.
import { relay } from "./sockets.ts";

for (const [position, port] of process.argv.slice(2).entries()) {
  relay(3 + position, { host: "127.0.0.1", port: Number(port) });
}
