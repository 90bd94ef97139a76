import { connect } from "node:net";
import { json } from "node:stream/consumers";
import { Failure, messageOf } from "#core/support/errors";
import { shortSocketPath } from "#core/support/sockets";
import type { PartSpec, PartState, SupervisorRequest, SupervisorResponse } from "./protocol.ts";

/** Talks to a supervisor over its control socket. Every call gives the state of all parts after it. */
export class SupervisorClient {
  readonly socket: string;

  constructor(socket: string) {
    this.socket = socket;
  }

  /** Starts parts in order. One that the supervisor already has is left as it is. */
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

  async #send(command: SupervisorRequest, timeoutMs = 10_000): Promise<PartState[]> {
    const answer = await this.#exchange(command, timeoutMs).catch((error: unknown) => {
      throw new Failure(`the supervisor does not answer: ${messageOf(error)}`);
    });
    if ("error" in answer) throw new Failure(`the supervisor could not ${command.verb}: ${answer.error}`);
    return answer.parts;
  }

  async #exchange(command: SupervisorRequest, timeoutMs: number): Promise<SupervisorResponse> {
    const socket = shortSocketPath(this.socket);
    try {
      const connection = connect({ path: socket.path, signal: AbortSignal.timeout(timeoutMs) });
      connection.write(`${JSON.stringify(command)}\n`);
      return (await json(connection)) as SupervisorResponse;
    } finally {
      socket.close();
    }
  }
}
