import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { Failure } from "#core/support/errors";
import { shortSocketPath } from "#core/support/sockets";

const PROMPT = "\n> ";
const REPLY_TIMEOUT_MS = 30_000;
const SUCCESS = /^(New server registered\.)?$/;

/** A lasting connection to one HAProxy process. */
export class RuntimeApi {
  readonly #socket: Socket;
  readonly #waiting: { resolve(reply: string): void; reject(error: Error): void }[] = [];

  private constructor(socket: Socket) {
    this.#socket = socket;
    let unfinished = "";
    socket.setEncoding("utf8").on("data", (text: string) => {
      const replies = (unfinished + text).split(PROMPT);
      unfinished = replies.pop() ?? "";
      for (const reply of replies) this.#waiting.shift()?.resolve(reply.trim());
      if (this.#waiting.length === 0) socket.setTimeout(0);
    });
    socket.on("timeout", () => socket.destroy()).on("error", () => undefined);
    socket.on("close", () => {
      for (const { reject } of this.#waiting.splice(0)) reject(new Failure("HAProxy does not answer"));
    });
  }

  /** Resolves once the process answers, which it does only when it is serving. */
  static async open(socketFile: string): Promise<RuntimeApi> {
    const short = shortSocketPath(socketFile);
    const socket = connect(short.path);
    await once(socket, "connect").finally(short.close);
    const api = new RuntimeApi(socket);
    await api.ask("prompt");
    return api;
  }

  ask(command: string): Promise<string> {
    if (this.#socket.destroyed) return Promise.reject(new Failure("HAProxy has closed its runtime API"));
    return new Promise((resolve, reject) => {
      this.#waiting.push({ resolve, reject });
      this.#socket.setTimeout(REPLY_TIMEOUT_MS).write(`${command}\n`);
    });
  }

  /** Runs the commands in order, and throws if one of them failed. */
  async run(commands: string[]): Promise<void> {
    const replies = await Promise.all(commands.map((command) => this.ask(command)));
    const failed = replies.findIndex((reply) => !SUCCESS.test(reply));
    if (failed >= 0) throw new Failure(`HAProxy answered "${commands[failed]}" with: ${replies[failed]}`);
  }

  close(): void {
    this.#socket.destroy();
  }
}
