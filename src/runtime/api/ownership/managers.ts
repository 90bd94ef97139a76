import type { IncomingMessage } from "node:http";
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import type { KubeObject } from "#core/kinds/objects";
import { LAST_APPLIED, qualifiedName } from "#core/kinds/objects";
import { StatusError } from "#core/kinds/status";
import { compareText } from "#core/support/collections";
import { timestamp } from "#core/support/duration";
import { parseJson, sameJson } from "#core/support/json";
import { hasManyValues } from "#core/support/json-pieces";
import { badRequest } from "../errors.ts";
import { type Definitions, type JsonSchema, toJsonSchema } from "../json-schema.ts";
import type { Call, Resource } from "../resource.ts";
import { workerTask } from "../worker/task.ts";
import { describePath, type FieldPath, fieldsOf, fromFieldsV1, toFieldsV1 } from "./fields.ts";
import { overlay, withoutFields } from "./merge.ts";
import { Shape } from "./shape.ts";

/** The field manager of a write, and whether the write is a server-side apply. */
export interface FieldWriter {
  manager: string;
  subresource?: string;
  /** Set for a server-side apply. */
  apply?: {
    force: boolean;
    /** What was applied, unless that was a view of the object, such as its Scale. */
    config?: KubeObject;
  };
}

/** A kind's schema, with those that it refers to. */
interface Schemas {
  schema: JsonSchema;
  definitions: Definitions;
}

interface Owner {
  entry: ManagedFieldsEntry;
  paths: Set<FieldPath>;
}

/** The result of an apply: the applied fields are set, and those that only this manager applied before are removed. */
export function applyConfig(live: KubeObject, config: KubeObject, schemas: Schemas, writer: FieldWriter): unknown {
  const shape = new Shape(schemas.schema, schemas.definitions);
  const applied = ownableFields(config, shape, writer);
  const { own, others } = ownersOf(live, writer, "Apply");
  const dropped = [...(own?.paths ?? [])].filter((path) => !applied.has(path));
  const needed = [...applied.keys(), ...others.flatMap(({ paths }) => [...paths])];
  return withoutFields(overlay(live, config, shape), shape, dropped, needed);
}

export const applyTask = workerTask(import.meta.url, applyConfig, (live, config) => hasManyValues(live, config));

/**
 * The managedFields of an object after a write. It compares the objects as stored, so a value that defaulting puts
 * back, such as a trigger's image, is no change and no conflict.
 */
export function recordOwners(
  before: KubeObject | undefined,
  after: KubeObject,
  schemas: Schemas,
  writer: FieldWriter,
): ManagedFieldsEntry[] {
  const shape = new Shape(schemas.schema, schemas.definitions);
  const [was, is] = [ownableFields(before ?? {}, shape, writer), ownableFields(after, shape, writer)];
  const changed = new Set([...is.keys()].filter((path) => !was.has(path) || !sameJson(was.get(path), is.get(path))));
  const removed = new Set([...was.keys()].filter((path) => !is.has(path)));
  const config = writer.apply?.config;
  const operation = config ? "Apply" : "Update";
  const { own, others } = ownersOf(after, writer, operation);
  const claimed = config ? [...ownableFields(config, shape, writer).keys()] : [...(own?.paths ?? []), ...changed];

  if (writer.apply && !writer.apply.force) {
    const excused = lastAppliedFields(before, was, shape, writer);
    refuseConflicts(
      others,
      claimed.filter((path) => changed.has(path) && !excused.has(path)),
    );
  }
  const fieldsV1 = toFieldsV1(new Set(claimed.filter((path) => !removed.has(path))));
  const isSame = changed.size + removed.size === 0 && sameJson(own?.entry.fieldsV1, fieldsV1);
  const { manager, subresource } = writer;
  const time = isSame ? own?.entry.time : timestamp();
  const entries = [
    { manager, operation, apiVersion: after.apiVersion, time, fieldsType: "FieldsV1", fieldsV1, subresource },
    ...others.map(({ entry, paths }) => {
      const left = [...paths].filter((path) => !changed.has(path) && !removed.has(path));
      return { ...entry, fieldsV1: toFieldsV1(left) };
    }),
  ];
  const order = (entry: ManagedFieldsEntry) => `${entry.operation} ${entry.manager} ${entry.subresource ?? ""}`;
  return entries
    .filter((entry) => Object.keys(entry.fieldsV1).length > 0)
    .sort((a, b) => compareText(order(a), order(b)));
}

const ownersTask = workerTask(import.meta.url, recordOwners, (before, after, _, { apply }) =>
  hasManyValues(before, after, apply),
);

/** The status belongs to its subresource, and an object's identity to nobody. */
function ownableFields(
  object: KubeObject & { status?: unknown },
  shape: Shape,
  { subresource }: FieldWriter,
): Map<FieldPath, unknown> {
  const { apiVersion: _version, kind: _kind, metadata = {}, status, ...rest } = object;
  if (subresource === "status") return fieldsOf({ status }, shape);
  const { labels, annotations, finalizers, ownerReferences } = metadata;
  const hasAny = labels ?? annotations ?? finalizers ?? ownerReferences;
  return fieldsOf({ ...rest, metadata: hasAny && { labels, annotations, finalizers, ownerReferences } }, shape);
}

function ownersOf({ metadata }: KubeObject, writer: FieldWriter, operation: string): { own?: Owner; others: Owner[] } {
  const owners = (metadata?.managedFields ?? []).map((entry) => ({
    entry,
    paths: new Set(fromFieldsV1(entry.fieldsV1)),
  }));
  const own = owners.find(
    ({ entry }) =>
      entry.manager === writer.manager && entry.operation === operation && entry.subresource === writer.subresource,
  );
  return { own, others: owners.filter((owner) => owner !== own) };
}

/** As in Kubernetes, kubectl may take over what its own client-side apply set and nobody has changed since. */
function lastAppliedFields(
  live: KubeObject | undefined,
  liveFields: Map<FieldPath, unknown>,
  shape: Shape,
  writer: FieldWriter,
): Set<FieldPath> {
  const annotation = writer.manager === "kubectl" && live?.metadata?.annotations?.[LAST_APPLIED];
  try {
    const applied = annotation ? [...ownableFields(parseJson(annotation), shape, writer)] : [];
    return new Set(applied.filter(([path, value]) => sameJson(value, liveFields.get(path))).map(([path]) => path));
  } catch {
    return new Set();
  }
}

function refuseConflicts(others: Owner[], taken: FieldPath[]): void {
  const causes = others.flatMap(({ entry: { manager, subresource }, paths }) => {
    const message = `conflict with "${manager}"${subresource ? ` with subresource "${subresource}"` : ""}`;
    return taken
      .filter((path) => paths.has(path))
      .map((path) => ({ reason: "FieldManagerConflict", message, field: describePath(path) }));
  });
  if (causes.length === 0) return;
  const list = causes.map(({ message, field }) => `${message}: ${field}`).join("\n");
  throw new StatusError(
    "Conflict",
    `Apply failed with ${causes.length} conflict${causes.length > 1 ? "s" : ""}: ${list}`,
    { causes },
  );
}

const MAX_MANAGER_LENGTH = 128;

export function managerOf({ headers }: IncomingMessage, query: URLSearchParams): string {
  const named = query.get("fieldManager") ?? "";
  if (named.length > MAX_MANAGER_LENGTH)
    throw badRequest(`fieldManager may have at most ${MAX_MANAGER_LENGTH} characters`);
  return named || headers["user-agent"]?.split("/")[0]?.slice(0, MAX_MANAGER_LENGTH) || "unknown";
}

/** Records a writer as the owner of what it changes, in whichever stored object its call ends up writing. */
export function ownerRecorder(
  resources: Resource[],
  definitions: () => Promise<Definitions>,
  writer: FieldWriter,
  flow: string,
): NonNullable<Call["recordOwners"]> {
  return async (type, before, after) => {
    const resource = resources.find((known) => qualifiedName(known.type) === qualifiedName(type));
    if (!resource) return after;
    const schemas = { schema: toJsonSchema(resource.schema), definitions: await definitions() };
    const { apply } = writer;
    const throughView = apply?.config?.kind !== type.kind;
    const entries = await ownersTask(
      flow,
      before,
      after,
      schemas,
      apply && throughView ? { ...writer, apply: { force: apply.force } } : writer,
    );
    return { ...after, metadata: { ...after.metadata, managedFields: entries.length > 0 ? entries : undefined } };
  };
}
