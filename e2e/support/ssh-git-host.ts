import { spawn } from "node:child_process";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import ssh2 from "ssh2";
import { programPath } from "./programs.ts";

const { Server, utils } = ssh2;

const newKey = (bits: 256 | 384 = 256) => utils.generateKeyPairSync("ecdsa", { bits });

/**
 * Serves one repository over SSH on the host's loopback, to whoever has the key that it gives. `lfs` is its answer to
 * `git-lfs-authenticate`.
 */
export async function serveOverSsh(folder: string, port = 0, lfs?: { href: string; header?: object }) {
  const git = await programPath("git");
  const userKey = newKey();
  const allowed = utils.parseKey(userKey.public).getPublicSSH();

  function run(command: string, channel) {
    const end = (code) => {
      channel.exit(code);
      channel.end();
    };
    if (command.startsWith("git-lfs-authenticate") && lfs) return channel.write(JSON.stringify(lfs), () => end(0));
    if (!command.startsWith("git-upload-pack")) return end(127);
    const child = spawn(git, ["upload-pack", folder]);
    channel.pipe(child.stdin.on("error", () => undefined));
    child.stdout.pipe(channel, { end: false });
    child.on("close", end);
  }

  async function listen(hostKey, wantedPort: number) {
    const server = new Server({ hostKeys: [hostKey.private] }, (client) => {
      client.on("error", () => undefined);
      client.on("authentication", (attempt) =>
        attempt.key?.data.equals(allowed) ? attempt.accept() : attempt.reject(["publickey"]),
      );
      client.on("session", (accept) => accept().on("exec", (start, _, { command }) => run(command, start())));
    });
    await once(server.listen(wantedPort, "127.0.0.1"), "listening");
    return server;
  }

  const firstKey = newKey();
  let server = await listen(firstKey, port);
  const host = {
    port: (server.address() as AddressInfo).port,
    hostKey: firstKey.public,
    privateKey: userKey.private,
    publicKey: userKey.public,
    stop: () => new Promise((resolve) => server.close(resolve)),
    /** Another size is also another type of key. */
    async changeKey(bits?: 256 | 384) {
      const key = newKey(bits);
      await host.stop();
      server = await listen(key, host.port);
      host.hostKey = key.public;
    },
  };
  return host;
}
