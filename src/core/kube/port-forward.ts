import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { setTimeout as pause } from "node:timers/promises";
import { Pods } from "#core/kinds/kubernetes";
import type { ObjectKey } from "#core/kinds/objects";
import { pathOf } from "#core/kinds/objects";
import { messageOf } from "#core/support/errors";
import type { KubeClient } from "./client.ts";

/** A local port that leads to a pod until it is closed. */
export interface ForwardedPort {
  /** On this machine's loopback. */
  readonly port: number;
  /** Why a connection last failed, which its client saw only as a reset. */
  readonly problem: string | undefined;
  close(): void;
}

/** Each message starts with its channel. The first on each channel only repeats the port. */
const PROTOCOL = "v4.channel.k8s.io";
const DATA_CHANNEL = 0;
const MAX_UNSENT_BYTES = 1024 * 1024;

/** Like `kubectl port-forward`, but it asks for the pod at each connection, and so outlasts any one pod. */
export async function forwardPort(
  kube: KubeClient,
  port: number,
  findPod: () => Promise<ObjectKey>,
): Promise<ForwardedPort> {
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => undefined).on("close", () => sockets.delete(socket)));
    const complain = (problem: unknown) => {
      forwarded.problem = messageOf(problem);
      socket.destroy();
    };
    findPod()
      .then((pod) => relay(kube, `${pathOf(Pods, pod, "portforward")}?ports=${port}`, socket, complain))
      .catch((error: unknown) => socket.destroyed || complain(error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const forwarded = {
    port: (server.address() as AddressInfo).port,
    problem: undefined as string | undefined,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
  return forwarded;
}

async function relay(kube: KubeClient, path: string, socket: Socket, complain: (problem: string) => void) {
  const remote = await kube.webSocket(path, PROTOCOL);
  const greeted = new Set<number | undefined>();
  remote.binaryType = "arraybuffer";
  remote.onmessage = ({ data }) => {
    const message = Buffer.from(data as ArrayBuffer);
    const [channel, content] = [message[0], message.subarray(1)];
    if (!greeted.has(channel)) greeted.add(channel);
    else if (channel === DATA_CHANNEL) socket.write(content);
    else if (content.length > 0) complain(content.toString());
  };
  await new Promise((resolve, reject) => {
    remote.onopen = resolve;
    remote.onerror = () => reject(new Error(`${kube.server} did not open a WebSocket for ${path}`));
  });
  remote.onclose = () => socket.end();
  try {
    for await (const chunk of socket) {
      remote.send(Buffer.concat([Buffer.of(DATA_CHANNEL), chunk]));
      // A WebSocket does not say when it has room again.
      while (remote.bufferedAmount > MAX_UNSENT_BYTES && remote.readyState === remote.OPEN) await pause(2);
    }
  } finally {
    remote.close();
  }
}
