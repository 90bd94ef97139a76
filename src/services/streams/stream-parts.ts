import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import type { OwnedTag } from "#core/images/spec-tags";
import type { StoredStream } from "#core/images/streams";
import { compareText, uniqueBy } from "#core/support/collections";
import { batches, type Pace } from "#core/support/pace";
import type { ImageStream } from "./schemas.ts";

// A stream is stored as an object, and a row for each spec tag. The row has what the managedFields say of that tag.
// Their entries stay in the object, even one that owns nothing else.

/** A stream as it is stored, with all its spec tags or some. */
export interface StreamParts {
  stream: StoredStream;
  tags: OwnedTag[];
}

type Fields = { [step: string]: Fields | undefined };

export async function splitStream({ status: _, ...whole }: ImageStream, pace: Pace): Promise<StreamParts> {
  const { tags: specTags = [], ...spec } = whole.spec ?? {};
  const byTag = new Map<string, Fields>();
  const entries: ManagedFieldsEntry[] = [];
  for (const entry of whole.metadata?.managedFields ?? []) {
    const [key, ofTags] = [keyOfEntry(entry), fieldsOfTags(entry)];
    for await (const steps of batches(Object.keys(ofTags), pace)) {
      for (const step of steps) byTag.set(step, Object.assign(byTag.get(step) ?? {}, { [key]: ofTags[step] }));
    }
    entries.push(withFieldsOfTags(entry, ofTags["."] ? { ".": {} } : {}));
  }

  const tags: OwnedTag[] = [];
  for await (const some of batches(specTags, pace))
    for (const tag of some) tags.push({ tag, owners: JSON.stringify(byTag.get(stepOf(tag.name)) ?? {}) });
  return { stream: withEntries({ ...whole, spec }, entries), tags };
}

export async function joinStream({ stream, tags }: StreamParts, pace: Pace): Promise<ImageStream> {
  const byEntry = await fieldsByEntry(tags, pace);
  await pace();
  const spec = { ...stream.spec, tags: tags.length > 0 ? tags.map(({ tag }) => tag) : undefined };
  return { ...withTagFields(stream, byEntry), spec };
}

/** What each entry of the managedFields says of these tags. */
export async function fieldsByEntry(tags: OwnedTag[], pace: Pace): Promise<Map<string, Fields>> {
  const byEntry = new Map<string, Fields>();
  // Most tags of a stream have the same owners, and so share them.
  const parsed = new Map<string, [string, Fields][]>();
  for await (const some of batches(tags, pace)) {
    for (const { tag, owners = "{}" } of some) {
      if (!parsed.has(owners)) parsed.set(owners, Object.entries(JSON.parse(owners)));
      for (const [key, fields] of parsed.get(owners) ?? []) {
        const ofTags = byEntry.get(key) ?? {};
        ofTags[stepOf(tag.name)] = fields;
        byEntry.set(key, ofTags);
      }
    }
  }
  return byEntry;
}

/** A stream whose managedFields have these fields of tags, and no entry that owns nothing. It takes over `byEntry`. */
export function withTagFields(stream: StoredStream, byEntry: Map<string, Fields>): StoredStream {
  const owning = (stream.metadata?.managedFields ?? [])
    .map((entry) => withFieldsOfTags(entry, Object.assign(byEntry.get(keyOfEntry(entry)) ?? {}, fieldsOfTags(entry))))
    .filter(({ fieldsV1 = {} }) => !isEmpty(fieldsV1));
  return withEntries(stream, owning);
}

/** After a write that saw only some tags: puts back the entries of `stored` that may own others. */
export function withEntriesOf(stored: StoredStream, written: StoredStream): StoredStream {
  const unseen = (stored.metadata?.managedFields ?? []).map((entry) => ({ ...entry, fieldsV1: {} }));
  const entries = uniqueBy([...(written.metadata?.managedFields ?? []), ...unseen], keyOfEntry);
  entries.sort((a, b) => compareText(keyOfEntry(a), keyOfEntry(b)));
  return withEntries(written, entries);
}

function withEntries(stream: StoredStream, entries: ManagedFieldsEntry[]): StoredStream {
  return { ...stream, metadata: { ...stream.metadata, managedFields: entries.length > 0 ? entries : undefined } };
}

function keyOfEntry({ operation, manager, subresource = "" }: ManagedFieldsEntry): string {
  return `${operation} ${manager} ${subresource}`;
}

function stepOf(name: string): string {
  return `k:${JSON.stringify({ name })}`;
}

function fieldsOfTags({ fieldsV1 }: ManagedFieldsEntry): Fields {
  return (fieldsV1 as Fields | undefined)?.["f:spec"]?.["f:tags"] ?? {};
}

function withFieldsOfTags(entry: ManagedFieldsEntry, ofTags: Fields): ManagedFieldsEntry {
  const put = ({ ...parent }: Fields, step: string, child: Fields) => {
    if (isEmpty(child)) delete parent[step];
    else parent[step] = child;
    return parent;
  };
  const all = (entry.fieldsV1 ?? {}) as Fields;
  return { ...entry, fieldsV1: put(all, "f:spec", put(all["f:spec"] ?? {}, "f:tags", ofTags)) };
}

function isEmpty(fields: object): boolean {
  return Object.keys(fields).length === 0;
}
