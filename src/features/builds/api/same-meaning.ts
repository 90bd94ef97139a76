import { parseQuantity } from "#core/kinds/quantity";
import { isJsonObject, sameJson } from "#core/support/json";
import type { CommonSpec } from "../schema.ts";

/** A spec that has been through `oc` has lost its empty fields, gained others, and has its quantities respelled. */
export function sameMeaning(a: CommonSpec, b: CommonSpec | undefined): boolean {
  return b !== undefined && sameJson(essence(a), essence(b));
}

function essence({ resources, ...spec }: CommonSpec): unknown {
  return withoutEmpty({ ...spec, limits: amountsOf(resources?.limits), requests: amountsOf(resources?.requests) });
}

function amountsOf(amounts: Record<string, string> = {}): Record<string, string> {
  const exact = (amount: string) => parseQuantity(String(amount)).toPrecision(12);
  return Object.fromEntries(Object.entries(amounts).map(([name, amount]) => [name, exact(amount)]));
}

function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutEmpty) : undefined;
  if (!isJsonObject(value)) return value || undefined;
  const entries = Object.entries(value).map(([key, child]) => [key, withoutEmpty(child)]);
  return entries.some(([, child]) => child !== undefined) ? Object.fromEntries(entries) : undefined;
}
