import { connect } from "node:net";
import { json } from "node:stream/consumers";
import { Failure, messageOf } from "#core/support/errors";
import { shortSocketPath } from "#core/support/sockets";
import type { Answer, Command, PartSpec, PartState } from "./protocol.ts";

/** Talks to a supervisor over its control socket. Every call gives the state of all parts after it. */
export class Supervisor {
  readonly socket: string;

  constructor(socket: string) {
    this.socket = socket;
  }

  /** A part that is already there is left as it is. */
  start(...parts: PartSpec[]): Promise<PartState[]> {
    return this.#send({ verb: "start", parts });
  }

  stop(names: readonly string[]): Promise<PartState[]> {
    return this.#send({ verb: "stop", names }, 60_000);
  }

  list(): Promise<PartState[]> {
    return this.#send({ verb: "list" });
  }

  /** Returns at once; the supervisor exits when its parts have stopped. */
  shutDown(): Promise<PartState[]> {
    return this.#send({ verb: "shutdown" });
  }

  async #send(command: Command, timeoutMs = 10_000): Promise<PartState[]> {
    const answer = await this.#exchange(command, timeoutMs).catch((error: unknown) => {
      throw new Failure(`the supervisor does not answer: ${messageOf(error)}`);
    });
    if ("error" in answer) throw new Failure(`the supervisor could not ${command.verb}: ${answer.error}`);
    return answer.parts;
  }

  async #exchange(command: Command, timeoutMs: number): Promise<Answer> {
    const socket = shortSocketPath(this.socket);
    try {
      const connection = connect({ path: socket.path, signal: AbortSignal.timeout(timeoutMs) });
      connection.write(`${JSON.stringify(command)}\n`);
      return (await json(connection)) as Answer;
    } finally {
      socket.close();
    }
  }
}
