import { type Status, StatusError } from "#core/kinds/status";
import { Failure } from "#core/support/errors";
import { parseJson, stringifyJson } from "#core/support/json";
import { toStatusError } from "../errors.ts";

/** A value on its way between threads. An object goes as JSON, which costs less than a structured clone. */
export type Packed = { json: string } | { plain: unknown };

/** A call of a function that a module exports. */
export interface Job {
  module: string;
  name: string;
  args: Packed[];
}

/** A Failure loses its class between threads, so it goes as the Status that the API would answer with. */
export type Outcome = { result: Packed } | { refusal: Status } | { error: unknown };

export function pack(value: unknown): Packed {
  return typeof value === "object" ? { json: stringifyJson(value) } : { plain: value };
}

export function unpack(packed: Packed): unknown {
  return "json" in packed ? parseJson(packed.json) : packed.plain;
}

export async function runJob({ module, name, args }: Job): Promise<Outcome> {
  try {
    return { result: pack(await (await import(module))[name](...args.map(unpack))) };
  } catch (error) {
    return error instanceof Failure ? { refusal: toStatusError(error).toStatus() } : { error };
  }
}

export function resultOf(outcome: Outcome): unknown {
  if ("result" in outcome) return unpack(outcome.result);
  throw "error" in outcome ? outcome.error : StatusError.fromReply(outcome.refusal.code, outcome.refusal, "");
}
