import { isJsonObject, stringifyJson } from "#core/support/json";
import { badRequest } from "../errors.ts";
import { type Definitions, fieldSchema, type JsonSchema, resolveSchema } from "../json-schema.ts";

/** One separately owned part of a value. Its step is spelled as in FieldsV1: `f:name`, `k:{"name":"web"}` or `v:"a"`. */
export interface FieldPart {
  step: string;
  value: unknown;
  shape: Shape;
}

/** A place in a kind's schema, which knows how a value there divides into parts. */
export class Shape {
  readonly #schema: JsonSchema;
  readonly #definitions: Definitions;
  readonly #inner = new Map<JsonSchema | undefined, Shape>();

  constructor(schema: JsonSchema | undefined, definitions: Definitions) {
    this.#schema = resolveSchema(schema, definitions);
    this.#definitions = definitions;
  }

  /** The fields that identify an item, if this is a list whose items are owned one by one. */
  get keys(): string[] {
    return (this.#schema["x-kubernetes-list-map-keys"] as string[] | undefined) ?? [];
  }

  /** Whether this is a map with keys of the user's choosing, such as labels. */
  get isOpen(): boolean {
    return typeof this.#schema.additionalProperties === "object";
  }

  /** The separately owned parts of a value. Undefined for an atomic value. */
  partsOf(value: unknown): FieldPart[] | undefined {
    const schema = this.#schema;
    if (isJsonObject(value) && schema["x-kubernetes-map-type"] !== "atomic") {
      const present = Object.entries(value).filter(([, child]) => child !== undefined && child !== null);
      return present.map(([name, child]) => ({
        step: `f:${name}`,
        value: child,
        shape: this.#at(fieldSchema(schema, name)),
      }));
    }
    const listType = schema["x-kubernetes-list-type"];
    if (!Array.isArray(value) || (listType !== "map" && listType !== "set")) return undefined;
    const shape = this.#at(schema.items);
    const stepOf = (item: unknown) =>
      listType === "set" ? `v:${stringifyJson(item)}` : `k:${shape.#identify(item, this.keys)}`;
    return value.map((item) => ({ step: stepOf(item), value: item, shape }));
  }

  #at(schema: JsonSchema | undefined): Shape {
    const shape = this.#inner.get(schema) ?? new Shape(schema, this.#definitions);
    this.#inner.set(schema, shape);
    return shape;
  }

  #identify(item: unknown, keys: string[]): string {
    if (!isJsonObject(item)) throw badRequest(`expected a list of objects with the key ${keys.join(", ")}`);
    const entries = keys.toSorted().map((key) => [key, item[key] ?? fieldSchema(this.#schema, key)?.default]);
    return stringifyJson(Object.fromEntries(entries));
  }
}

/** The list or object, like `original`, that has these parts. */
export function fromParts(original: unknown, parts: Omit<FieldPart, "shape">[]): unknown {
  if (Array.isArray(original)) return parts.map(({ value }) => value);
  return Object.fromEntries(parts.map(({ step, value }) => [step.slice("f:".length), value]));
}
