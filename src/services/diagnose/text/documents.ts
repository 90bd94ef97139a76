import { isJsonObject, type JsonObject } from "#core/support/json";

/** Longer JSON and YAML is read as plain text, in bounded memory. */
export const MAX_DOCUMENT_LENGTH = 4 << 20;
const MAX_YAML_LENGTH = 256 << 10;

/** The Kubernetes objects that the text consists of, if it is nothing else. */
export async function objectsIn(text: string): Promise<JsonObject[] | undefined> {
  const documents = await documentsIn(text.trim()).catch(() => []);
  const objects = documents.flatMap((one) => (isJsonObject(one) && Array.isArray(one.items) ? one.items : one));
  const isWhole = (one: unknown): one is JsonObject =>
    isJsonObject(one) &&
    typeof one.kind === "string" &&
    isJsonObject(one.metadata) &&
    typeof one.apiVersion === "string";
  return objects.length > 0 && objects.every(isWhole) ? objects : undefined;
}

async function documentsIn(text: string): Promise<unknown[]> {
  if (/^[{[]/.test(text)) return [JSON.parse(text)];
  if (text.length > MAX_YAML_LENGTH || !/^(?:---\s{1,4})?(?:apiVersion|kind):/.test(text)) return [];
  const { tryParseYamlDocuments } = await import("#core/support/yaml-documents");
  return tryParseYamlDocuments(text, { uniqueKeys: false, maxAliasCount: 0 })?.filter(Boolean) ?? [];
}
