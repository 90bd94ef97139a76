import { createGunzip } from "node:zlib";
import { findReferences } from "../../images/find-references.ts";
import { distinctHolds, type WantedHold } from "../../images/holds.ts";
import type { RegistryNames } from "../../images/registry-names.ts";
import { type KubeObject, qualifiedName, type ResourceType } from "../../kube/objects.ts";
import { decodeText } from "../../support/files.ts";

interface WithData extends KubeObject {
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

/** How much of a compressed value is searched. An object has at most 1.5 MiB, and YAML shrinks about tenfold. */
export const MAX_UNPACKED_BYTES = 32 * 1024 * 1024;
const GZIP = Buffer.from([0x1f, 0x8b]);
const GZIP_IN_BASE64 = "H4sI";

/** The holds of an object whose kind Berth knows nothing about: all that it names. */
export async function objectHolds(type: ResourceType, object: WithData, names: RegistryNames): Promise<WantedHold[]> {
  const holdsIn = (document: unknown, reason: string) =>
    findReferences(document, names, object.metadata?.namespace).map(({ reference }) => ({ reference, reason }));
  const isRelease = object.metadata?.labels?.owner === "helm";
  let holds = holdsIn(object, "it names the image");
  for (const value of encodedValues(type, object)) {
    const reason = isRelease ? "its Helm release names the image" : "its data names the image";
    holds = holds.concat(holdsIn(asDocument(await unpack(value)), reason));
  }
  return distinctHolds(holds);
}

function encodedValues(type: ResourceType, { data, binaryData }: WithData): Buffer[] {
  const decode = (values: string[]) => values.map((value) => Buffer.from(value, "base64"));
  if (qualifiedName(type) === "secrets") return decode(Object.values(data ?? {}));
  if (qualifiedName(type) !== "configmaps") return [];
  const compressed = Object.values(data ?? {}).filter((value) => value.startsWith(GZIP_IN_BASE64));
  return decode([...compressed, ...Object.values(binaryData ?? {})]);
}

/** Helm stores a release as base64 of gzip, inside the Secret's own base64. */
async function unpack(value: Buffer): Promise<Buffer> {
  const isWrapped = value.toString("latin1", 0, GZIP_IN_BASE64.length) === GZIP_IN_BASE64;
  const bytes = isWrapped ? Buffer.from(value.toString("latin1"), "base64") : value;
  if (!bytes.subarray(0, GZIP.length).equals(GZIP)) return bytes;
  const pieces: Buffer[] = [];
  let size = 0;
  try {
    for await (const piece of createGunzip({ chunkSize: 256 * 1024 }).end(bytes)) {
      pieces.push(piece);
      size += piece.length;
      if (size >= MAX_UNPACKED_BYTES) break;
    }
  } catch {
    // What follows the damage is lost to the object's own readers too.
  }
  return Buffer.concat(pieces);
}

function asDocument(bytes: Buffer): unknown {
  const text = decodeText(bytes);
  try {
    return text.startsWith("{") ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}
