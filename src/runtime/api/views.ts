import { apiVersionOf, type KubeObject } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { describeDuration } from "#core/support/duration";
import type { Resource } from "./resource.ts";

/** How a client wants objects shown: whole, as metadata alone, or as the rows of a table. */
export interface View {
  /** Views of one name give the same result. */
  name: string;
  metadataOnly: boolean;
  contentType: string;
  one(object: KubeObject): object;
  /** A list has these fields, its metadata, and an `item` for each object under `itemsField`. */
  listFields: object;
  itemsField: "items" | "rows";
  item(object: KubeObject): object;
}

const META = "meta.k8s.io/v1";

/** The first view in an Accept header that Berth can give. It writes JSON only. */
export function chooseView(resource: Resource, accept: string | undefined, query: URLSearchParams): View {
  for (const offer of (accept || "*/*").split(",")) {
    const [mediaType = "", ...parameters] = offer.split(";").map((part) => part.trim());
    if (!["application/json", "application/*", "*/*"].includes(mediaType)) continue;
    const as = parameters.find((parameter) => parameter.startsWith("as="))?.slice("as=".length);
    if (!as) return wholeView(resource);
    if (!parameters.includes("v=v1")) continue;
    if (as === "Table") return tableView(resource, query.get("includeObject"));
    if (as.startsWith("PartialObjectMetadata")) return metadataView(as);
  }
  throw new StatusError("NotAcceptable", "only application/json is served");
}

/** For table cells: "5 minutes ago". */
export function ago(time: string | undefined): string {
  return time ? `${describeDuration(Date.now() - Date.parse(time))} ago` : "";
}

function wholeView({ type }: Resource): View {
  return {
    name: "whole",
    metadataOnly: false,
    contentType: "application/json",
    one: (object) => object,
    listFields: { apiVersion: apiVersionOf(type), kind: `${type.kind}List` },
    itemsField: "items",
    item: (object) => object,
  };
}

function metadataOf({ metadata }: KubeObject): KubeObject {
  return { apiVersion: META, kind: "PartialObjectMetadata", metadata };
}

function metadataView(as: string): View {
  return {
    name: "metadata",
    metadataOnly: true,
    contentType: `application/json;as=${as};g=meta.k8s.io;v=v1`,
    one: metadataOf,
    listFields: { apiVersion: META, kind: "PartialObjectMetadataList" },
    itemsField: "items",
    item: metadataOf,
  };
}

function tableView({ columns = [] }: Resource, asked: string | null): View {
  const includeObject = asked === "Object" || asked === "None" ? asked : "Metadata";
  const columnDefinitions = [
    { name: "Name", type: "string", format: "name", description: "", priority: 0 },
    ...columns.map(({ name, wide }) => ({ name, type: "string", format: "", description: "", priority: wide ? 1 : 0 })),
  ];
  const row = (object: KubeObject) => ({
    cells: [object.metadata?.name, ...columns.map((column) => column.cell(object))],
    object: includeObject === "Object" ? object : includeObject === "None" ? null : metadataOf(object),
  });
  const listFields = { apiVersion: META, kind: "Table", columnDefinitions };
  return {
    name: `table with ${includeObject}`,
    metadataOnly: false,
    contentType: "application/json",
    one: (object) => ({
      ...listFields,
      metadata: { resourceVersion: object.metadata?.resourceVersion },
      rows: [row(object)],
    }),
    listFields,
    itemsField: "rows",
    item: row,
  };
}
