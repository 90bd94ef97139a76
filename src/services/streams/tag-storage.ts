import { deleteTags } from "#core/images/delete";
import { isTag } from "#core/images/reference";
import { type SpecTag, streamTable } from "#core/images/streams";
import type { KubeList, KubeObject, ResourceType } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import { parseStreamTag } from "#core/kinds/stream-names";
import { alreadyExists, badRequest, invalid, notFound } from "#runtime/api/errors";
import { checkPreconditions } from "#runtime/api/metadata";
import { pageOf } from "#runtime/api/paging";
import type { Call, DeleteOptions, Edit, ListQuery, Storage } from "#runtime/api/resource";
import { EVERYTHING } from "#runtime/api/selectors";
import type { Context } from "#runtime/controller/context";
import { warnOfUsers } from "./deletion-warning.ts";
import type { StreamObjects } from "./imagestreams.ts";
import type { ImageStream } from "./schemas.ts";
import { actorOf } from "./spec-tags.ts";
import { withStatus } from "./status.ts";
import { openStream } from "./tag-target.ts";
import { readTag, type Tag, tagsOf } from "./tag-views.ts";

/** How a kind such as ImageStreamTag presents one tag of a stream, and what a write to it means. */
export interface TagKind<T extends KubeObject> {
  type: ResourceType<T>;
  exists(tag: Tag): boolean;
  view(tag: Tag): T;
  /** The spec tag that a client's object asks for. */
  specOf(sent: T, current: Tag): Omit<SpecTag, "name"> | undefined;
}

/** The storage of a kind that is named `stream:tag`. Its writes are edits of the stream's spec. */
export function tagStorage<T extends KubeObject>(kind: TagKind<T>, context: Context, streams: StreamObjects) {
  const { store, names } = context;
  const { type, exists, view, specOf } = kind;

  async function get(call: Call): Promise<T> {
    const { onStream, name } = split(call);
    const tag = await store.read(async (db) => {
      const stream = await streamTable.get(db, onStream);
      return stream && readTag(db, await withStatus(names, db, stream, name), name);
    });
    if (!tag || !exists(tag)) throw notFound(type, call.name);
    return view(tag);
  }

  async function list(call: Call, query: ListQuery): Promise<KubeList<T>> {
    const { items, metadata } = await streams.list({ ...call, metadataOnly: false }, { selector: EVERYTHING });
    const views = items.flatMap(tagsOf).filter(exists).map(view);
    return pageOf(views, metadata.resourceVersion ?? "", query);
  }

  function create(call: Call, sent: T): Promise<T> {
    const name = sent.metadata?.name ?? "";
    return write({ ...call, name }, async (current) => {
      if (current.spec) throw alreadyExists(type, name);
      // An object that was exported from elsewhere still has its old identity.
      return { ...sent, metadata: { ...sent.metadata, uid: undefined, resourceVersion: undefined } };
    });
  }

  /** Also creates the tag, and its stream: `oc tag` counts on that. */
  function update(call: Call, edit: Edit<T>): Promise<T> {
    return write(call, async (current) => {
      const sent = await edit(view(current));
      // A patch of a tag that is not there must not make an empty one.
      const isNew = !current.spec && !current.status;
      if (isNew && !specOf(sent, current)?.from) throw notFound(type, call.name);
      const labels = Object.entries(sent.metadata?.labels ?? {});
      if (sent.metadata?.resourceVersion && labels.some(([key, to]) => current.stream.metadata?.labels?.[key] !== to)) {
        const problem = { field: "metadata.labels", message: "a tag has the labels of its image stream" };
        throw invalid(type, call.name, [problem]);
      }
      return sent;
    });
  }

  /** Removes the spec tag and the history. The images stay. */
  async function remove(call: Call, { preconditions }: DeleteOptions): Promise<undefined> {
    const { onStream, name } = split(call);
    const stream = { project: call.namespace ?? "", stream: onStream.name };
    await store.write(
      async (tx) => {
        const found = await openStream(tx.db, stream);
        if (found) checkPreconditions(type, found.stream, preconditions);
        if (!found || !(await deleteTags(tx, found.repository, [name], actorOf(call)))) throw notFound(type, call.name);
      },
      { dryRun: call.dryRun, essential: true },
    );
    await warnOfUsers(context, call, { ...stream, tag: name });
  }

  async function write(call: Call, edit: (current: Tag) => Promise<T>): Promise<T> {
    const { onStream, name } = split(call);
    const withEdit = async (stream: ImageStream): Promise<ImageStream> => {
      const current = await store.read((db) => readTag(db, stream, name));
      const sent = await edit(current);
      checkPreconditions(type, view(current), sent.metadata);
      const spec = specOf(sent, current);
      // A write that is not based on a read says where the tag should be, even if the spec already says so.
      const generation = sent.metadata?.resourceVersion ? spec?.generation : 0;
      const others = stream.spec?.tags?.filter((other) => other.name !== name) ?? [];
      return { ...stream, spec: { ...stream.spec, tags: spec ? [...others, { ...spec, name, generation }] : others } };
    };
    const updateStream = () => streams.update(onStream, withEdit);
    const createStream = async () => {
      const metadata = { namespace: onStream.namespace, name: onStream.name };
      return streams.create(onStream, await withEdit({ metadata }));
    };
    const stream = await updateStream().catch((error) => {
      if (!hasReason(error, "NotFound")) throw error;
      return createStream().catch((raced) =>
        hasReason(raced, "AlreadyExists") ? updateStream() : Promise.reject(raced),
      );
    });
    return view(await store.read((db) => readTag(db, stream, name)));
  }

  return { get, list, create, update, delete: remove } satisfies Storage<T>;
}

function split(call: Call): { onStream: Call; name: string } {
  const { stream, tag: name } = parseStreamTag(call.name, "");
  if (!stream || !isTag(name)) throw badRequest(`"${call.name}" is not of the form stream:tag`);
  return { onStream: { ...call, name: stream }, name };
}
