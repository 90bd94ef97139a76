import { isDigest } from "#core/images/digest";
import { isPathComponent, isStreamTag } from "#core/images/reference";
import type { LocalReference } from "#core/images/registry-names";
import { pulledImages } from "#core/kinds/pod-spec";
import { parseStreamImage, parseStreamTag } from "#core/kinds/stream-names";
import { TRIGGERS_ANNOTATION } from "#core/kinds/workloads";
import { unlessThrows } from "#core/support/errors";
import { isJsonObject, type JsonObject } from "#core/support/json";

/** All the text of a JSON document, and the few fields whose meaning Kubernetes or OpenShift defines. */
export interface Contents {
  /** Every key and value, one on each line, in the document's order. */
  text: string;
  /** Values that are base64 by definition. They are not in `text`. */
  encoded: string[];
  /** What a container, an image volume or a `from` of the kind DockerImage pulls. */
  images: string[];
  /** The tags that image triggers follow. */
  triggers: LocalReference[];
  /** Any other `from` that names a stream. */
  inputs: LocalReference[];
  /** Each `to` that names a stream's tag. */
  outputs: LocalReference[];
}

const TRIGGER_KEYS = ["imageChangeParams", "imageChange"];

/** `namespace` is the project of a stream that is named without one. */
export function contentsOf(document: unknown, namespace: string | undefined, encodedKey = "binaryData"): Contents {
  const contents: Contents = { text: "", encoded: [], images: [], triggers: [], inputs: [], outputs: [] };
  const lines: string[] = [];

  function readFields(key: string, value: JsonObject): void {
    const { from, to, [TRIGGERS_ANNOTATION]: triggers } = value;
    if (value.containers) for (const { image } of pulledImages(value)) contents.images.push(image);
    if (isJsonObject(from) && from.kind === "DockerImage") contents.images.push(String(from.name));
    if (from) contents[TRIGGER_KEYS.includes(key) ? "triggers" : "inputs"].push(...inStream(from, namespace));
    if (to) contents.outputs.push(...inStream(to, namespace));
    if (triggers) contents.triggers.push(...parseTriggers(triggers).flatMap((one) => inStream(one, namespace)));
  }

  // No recursion, so that no depth of nesting can overflow the stack.
  const pending: [string, unknown][] = [["", document]];
  // An alias can make a YAML document contain itself.
  const entered = new Set<unknown>();
  for (let next = pending.pop(); next; next = pending.pop()) {
    const [key, value] = next;
    if (value === undefined || (key === "managedFields" && Array.isArray(value))) continue;
    if (key) lines.push(key);
    if (typeof value === "object" && entered.size === entered.add(value).size) continue;
    if (Array.isArray(value)) {
      for (const item of value.toReversed()) pending.push(["", item]);
    } else if (!isJsonObject(value)) {
      lines.push(String(value));
    } else {
      readFields(key, value);
      for (const entry of Object.entries(value).reverse()) {
        const isEncoded = key === encodedKey && typeof entry[1] === "string";
        if (isEncoded) contents.encoded.push(entry[1] as string);
        pending.push(isEncoded ? ["", entry[0]] : entry);
      }
    }
  }
  // The space keeps two values from reading as one that is wrapped.
  return { ...contents, text: lines.join(" \n") };
}

function inStream(source: unknown, namespace: string | undefined): LocalReference[] {
  if (!isJsonObject(source) || typeof source.name !== "string") return [];
  const project = source.namespace || namespace;
  if (typeof project !== "string" || !isPathComponent(project)) return [];
  if (source.kind === "ImageStreamTag" && isStreamTag(source.name))
    return [{ project, ...parseStreamTag(source.name) }];
  const { stream, digest } = parseStreamImage(source.name);
  const isImage = source.kind === "ImageStreamImage" && isPathComponent(stream) && isDigest(digest);
  return isImage ? [{ project, stream, digest }] : [];
}

/** The `from` of each entry. */
function parseTriggers(annotation: unknown): JsonObject[] {
  const sourceOf = (entry?: { from?: object }) => ({ kind: "ImageStreamTag", ...entry?.from });
  // An annotation that cannot be read triggers nothing either.
  return unlessThrows(() => JSON.parse(String(annotation)).map(sourceOf)) ?? [];
}
