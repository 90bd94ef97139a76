import { type Status, StatusError } from "#core/kinds/status";
import { Failure } from "#core/support/errors";
import { parsePieces, stringifyPieces } from "#core/support/json-pieces";
import { type Pace, unpaced } from "#core/support/pace";
import { toStatusError } from "../errors.ts";

/** A value on its way between threads. An object goes as JSON, which costs less than a structured clone. */
export type Packed = { json: string[] } | { plain: unknown };

/** A call of a function that a module exports. */
export interface Job {
  module: string;
  name: string;
  args: Packed[];
}

/** A Failure loses its class between threads, so it goes as the Status that the API would answer with. */
export type Outcome = { result: Packed } | { refusal: Status } | { error: unknown };

export async function pack(value: unknown, pace: Pace): Promise<Packed> {
  return typeof value === "object" ? { json: await stringifyPieces(value, pace) } : { plain: value };
}

async function unpack(packed: Packed, pace: Pace): Promise<unknown> {
  return "json" in packed ? parsePieces(packed.json, pace) : packed.plain;
}

export async function runJob({ module, name, args }: Job): Promise<Outcome> {
  try {
    const values = await Promise.all(args.map((arg) => unpack(arg, unpaced)));
    return { result: await pack(await (await import(module))[name](...values), unpaced) };
  } catch (error) {
    return error instanceof Failure ? { refusal: toStatusError(error).toStatus() } : { error };
  }
}

export async function resultOf(outcome: Outcome, pace: Pace): Promise<unknown> {
  if ("result" in outcome) return unpack(outcome.result, pace);
  throw "error" in outcome ? outcome.error : StatusError.fromReply(outcome.refusal.code, outcome.refusal, "");
}
