import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { hasCode } from "#core/support/errors";
import { openListener } from "../supervisor/sockets.ts";

const HOST = "127.0.0.1";

/**
 * A port below the range from which the kernel picks, which no other test gets while this process lives. So it stays
 * free until the test listens on it, and whenever the test stops listening.
 */
export async function freePort(from = 20_000, below = 30_000): Promise<number> {
  for (;;) {
    const port = randomInt(from, below);
    // The UDP port of the same number serves as its lock.
    const lock = createSocket("udp4").unref();
    try {
      await once(lock.bind(port, HOST), "listening");
      (await openListener({ host: HOST, port })).close();
      return port;
    } catch (error) {
      lock.close();
      if (!hasCode(error, "EADDRINUSE")) throw error;
    }
  }
}
