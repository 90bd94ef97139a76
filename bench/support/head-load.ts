import { once } from "node:events";
import { connect } from "node:tls";

/**
 * Answered HEAD requests a second, with one at a time on each connection. wrk cannot do this: it waits for the
 * body that Content-Length announces.
 */
export async function headRate(
  { url, ca, token }: { url: string; ca: string; token?: string },
  path: string,
  { connections, seconds }: { connections: number; seconds: number },
): Promise<number> {
  const { host, hostname, port } = new URL(url);
  const authorization = token ? `Authorization: Bearer ${token}\r\n` : "";
  const request = Buffer.from(`HEAD ${path} HTTP/1.1\r\nHost: ${host}\r\n${authorization}\r\n`);
  const sockets = Array.from({ length: connections }, () => connect({ host: hostname, port: Number(port), ca }));
  await Promise.all(sockets.map((socket) => once(socket, "secureConnect")));

  const startedAt = performance.now();
  let answered = 0;
  const ends = sockets.map((socket) => {
    let reply = "";
    socket.on("data", (piece: Buffer) => {
      reply += piece.toString("latin1");
      if (!reply.endsWith("\r\n\r\n")) return;
      if (!reply.startsWith("HTTP/1.1 200")) return void socket.destroy(new Error(`${path} gave ${reply}`));
      answered++;
      reply = "";
      if (performance.now() - startedAt < seconds * 1000) socket.write(request);
      else socket.destroy();
    });
    socket.write(request);
    return once(socket, "close");
  });
  await Promise.all(ends);
  return answered / ((performance.now() - startedAt) / 1000);
}
