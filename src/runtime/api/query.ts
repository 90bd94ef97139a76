import { badRequest } from "./errors.ts";
import type { Call } from "./resource.ts";

// The parameters of a request, read as Kubernetes reads them.

export function isTrue(parameter: string | null): boolean {
  return parameter !== null && parameter !== "0" && parameter.toLowerCase() !== "false";
}

/** A query parameter as a whole number, or 0 if it is absent. */
export function wholeNumber({ query }: Call, name: string): number {
  const text = query.get(name) || "0";
  if (!/^\d{1,15}$/.test(text)) throw badRequest(`${name} must be a whole number, not "${text}"`);
  return Number(text);
}

export function readDryRun(query: URLSearchParams): boolean {
  const values = query.getAll("dryRun");
  if (values.some((value) => value !== "All")) throw badRequest('the only value of dryRun is "All"');
  return values.length > 0;
}
