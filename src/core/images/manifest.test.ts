import fc from "fast-check";
import { expect, test } from "vitest";
import { digestOf, isDigest } from "./digest.ts";
import { blobsOf, MANIFEST_TYPES, parseManifest } from "./manifest.ts";
import { image, index } from "./testing/content.ts";

const SEEDED = { seed: 1, numRuns: 1000 };
const images = fc.array(fc.string(), { maxLength: 4 }).map((layers) => image(layers));
const contents = fc.oneof(
  images,
  fc.array(images, { maxLength: 3 }).map((children) => index(children)),
);

/** Gives the manifest, or nothing if it is refused in the registry's own terms. */
function readOrRefuse(bytes, contentType?) {
  try {
    return parseManifest(bytes, contentType);
  } catch (error) {
    return void expect(error).toMatchObject({ code: "MANIFEST_INVALID" });
  }
}

function placesIn(value) {
  if (typeof value !== "object" || value === null) return [];
  return Object.keys(value).flatMap((key) => [[value, key], ...placesIn(value[key])]);
}

test("a manifest names all its parts, however it is laid out and whether or not it states its type", () => {
  const check = (content, indent, statesType) => {
    const { mediaType, ...document } = JSON.parse(content.bytes);
    const text = JSON.stringify(statesType ? { ...document, mediaType } : document, null, indent);
    const manifest = parseManifest(Buffer.from(text));
    expect(manifest.mediaType).toBe(content.mediaType);
    expect(blobsOf(manifest).map(({ digest }) => digest)).toEqual(content.blobs.map((blob) => digestOf(blob)));
    expect(manifest.children.map(({ digest }) => digest)).toEqual(content.children.map(({ digest }) => digest));
  };
  fc.assert(fc.property(contents, fc.nat(4), fc.boolean(), check), SEEDED);
});

test("with any value in any place, a manifest is refused or names only sound parts", () => {
  const check = (content, place, value, contentType) => {
    const document = JSON.parse(content.bytes);
    const places = placesIn(document);
    const [parent, key] = places[place % places.length];
    parent[key] = value;
    const manifest = readOrRefuse(Buffer.from(JSON.stringify(document)), contentType);
    for (const { digest, size } of manifest ? [...blobsOf(manifest), ...manifest.children] : []) {
      expect(isDigest(digest) && Number.isSafeInteger(size) && size >= 0).toBe(true);
    }
  };
  const values = fc.option(fc.jsonValue({ maxDepth: 2 }), { nil: undefined });
  fc.assert(fc.property(contents, fc.nat(), values, fc.constantFrom(undefined, ...MANIFEST_TYPES), check), SEEDED);
});

test("a manifest that is cut short is refused", () => {
  const check = ({ bytes }, length) => readOrRefuse(bytes.subarray(0, length % bytes.length)) === undefined;
  fc.assert(fc.property(contents, fc.nat(), check), SEEDED);
});
