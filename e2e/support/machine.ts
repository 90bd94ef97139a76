import { openListener } from "../../src/cluster/supervisor/sockets.ts";

/** For `describe.skipIf`. In CI nothing is skipped, so a machine that cannot run a cluster fails there. */
export const NO_CLUSTER = !process.env.CI && (process.platform !== "linux" || process.getuid?.() !== 0);

export async function freePort(): Promise<number> {
  const listener = await openListener({ host: "127.0.0.1", port: 0 });
  listener.close();
  return listener.port;
}
