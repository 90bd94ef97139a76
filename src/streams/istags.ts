import type { Context } from "../api/context.ts";
import { alreadyExists, badRequest, notFound } from "../api/errors.ts";
import { checkPreconditions } from "../api/metadata.ts";
import { pageOf } from "../api/paging.ts";
import type { Call, DeleteOptions, Edit, ListQuery, Resource, Storage } from "../api/resource.ts";
import { EVERYTHING } from "../api/selectors.ts";
import { ago } from "../api/views.ts";
import { isDigest } from "../images/digest.ts";
import { isTag } from "../images/reference.ts";
import { repositoryOfStream } from "../images/repositories.ts";
import { type SpecTag, streamTable } from "../images/streams.ts";
import { currentItem, deleteTag } from "../images/tags.ts";
import type { KubeList } from "../kube/objects.ts";
import { hasReason } from "../kube/status.ts";
import type { Db } from "../store/tables.ts";
import { timestamp } from "../support/duration.ts";
import { readImage } from "./images.ts";
import { actorOf, type StreamObjects } from "./imagestreams.ts";
import { pullSpecOf } from "./resolve.ts";
import { type ImageStream, type ImageStreamTag, ImageStreamTags, imageStreamTagSchema } from "./schemas.ts";
import { nameOf } from "./spec-tags.ts";
import { warnOfUsers } from "./users.ts";

export function tagResource(storage: StreamTags): Resource<ImageStreamTag> {
  return {
    type: ImageStreamTags,
    schema: imageStreamTagSchema,
    storage,
    shortNames: ["istag"],
    columns: [
      { name: "Image Reference", cell: ({ image }) => image?.dockerImageReference ?? "" },
      { name: "Updated", cell: ({ metadata }) => ago(metadata?.creationTimestamp) },
      { name: "Image Name", wide: true, cell: ({ image }) => image?.metadata?.name ?? "" },
    ],
  };
}

/** ImageStreamTags: a view of streams, one tag at a time. */
export class StreamTags implements Storage<ImageStreamTag> {
  readonly #context: Context;
  readonly #streams: StreamObjects;

  constructor(context: Context, streams: StreamObjects) {
    this.#context = context;
    this.#streams = streams;
  }

  async get(call: Call): Promise<ImageStreamTag> {
    const { onStream, tag } = split(call);
    const view = await this.#context.store.read(async (db) => {
      const stream = await streamTable.get(db, onStream);
      return stream && this.#view(db, stream, tag);
    });
    if (!view?.image) throw notFound(ImageStreamTags, call.name);
    return view;
  }

  async list(call: Call, query: ListQuery): Promise<KubeList<ImageStreamTag>> {
    const { items, metadata } = await this.#streams.list({ ...call, metadataOnly: false }, { selector: EVERYTHING });
    return pageOf(items.flatMap(briefViews), metadata.resourceVersion ?? "", query);
  }

  create(call: Call, sent: ImageStreamTag): Promise<ImageStreamTag> {
    const name = sent.metadata?.name ?? "";
    return this.update({ ...call, name }, (current) => {
      if (current.tag) throw alreadyExists(ImageStreamTags, name);
      return sent;
    });
  }

  /** Also creates the tag, and its stream: `oc tag` counts on that. */
  async update(call: Call, edit: Edit<ImageStreamTag>): Promise<ImageStreamTag> {
    const { onStream, tag } = split(call);
    const withEdit = async (stream: ImageStream): Promise<ImageStream> => {
      const current = await this.#context.store.read((db) => this.#view(db, stream, tag));
      const sent = await edit(current);
      checkPreconditions(ImageStreamTags, current, sent.metadata);
      const others = stream.spec?.tags?.filter(({ name }) => name !== tag) ?? [];
      return { ...stream, spec: { ...stream.spec, tags: [...others, specTagOf(sent, tag)] } };
    };
    const update = () => this.#streams.update(onStream, withEdit);
    const create = async () => {
      const metadata = { namespace: onStream.namespace, name: onStream.name };
      return this.#streams.create(onStream, await withEdit({ metadata }));
    };
    const stream = await update().catch((error) => {
      if (!hasReason(error, "NotFound")) throw error;
      return create().catch((raced) => (hasReason(raced, "AlreadyExists") ? update() : Promise.reject(raced)));
    });
    const brief = briefViews(stream).find(({ metadata }) => metadata?.name === call.name) ?? viewOf(stream, tag);
    return this.#context.store.read((db) => withFullImage(db, brief));
  }

  /** Removes the spec tag and the history. The images stay. */
  async delete(call: Call, { preconditions }: DeleteOptions): Promise<undefined> {
    const { onStream, tag } = split(call);
    await this.#context.store.write(async (tx) => {
      const stream = await streamTable.get(tx.db, onStream);
      const repository = stream && (await repositoryOfStream(tx.db, nameOf(stream)));
      if (!stream || !repository) throw notFound(ImageStreamTags, call.name);
      checkPreconditions(ImageStreamTags, stream, preconditions);
      const inSpec = stream.spec?.tags?.some(({ name }) => name === tag);
      const inHistory = await deleteTag(tx, repository, tag, actorOf(call));
      if (!inSpec && !inHistory) throw notFound(ImageStreamTags, call.name);

      const tags = stream.spec?.tags?.filter(({ name }) => name !== tag);
      const generation = (stream.metadata?.generation ?? 0) + (inSpec ? 1 : 0);
      const spec = { ...stream.spec, tags: tags?.length ? tags : undefined };
      await streamTable.put(tx, { ...stream, metadata: { ...stream.metadata, generation }, spec });
    }, call);
    await warnOfUsers(this.#context, call, { project: call.namespace ?? "", stream: onStream.name, tag });
  }

  async #view(db: Db, stream: ImageStream, tag: string): Promise<ImageStreamTag> {
    const view = viewOf(stream, tag);
    const repository = stream.metadata?.uid ? await repositoryOfStream(db, nameOf(stream)) : undefined;
    const item = repository && (await currentItem(db, repository, tag));
    if (!item) return view;
    const dockerImageReference = pullSpecOf(this.#context.names, repository, item, view.tag);
    const { generation, digest, createdAt } = item;
    return withFullImage(
      db,
      withItem(view, { created: timestamp(createdAt), dockerImageReference, image: digest ?? "", generation }),
    );
  }
}

function split(call: Call): { onStream: Call; tag: string } {
  const [stream, tag = "", extra] = call.name.split(":");
  if (!stream || !isTag(tag) || extra !== undefined) throw badRequest(`"${call.name}" is not of the form stream:tag`);
  return { onStream: { ...call, name: stream }, tag };
}

function specTagOf({ tag, metadata }: ImageStreamTag, name: string): SpecTag {
  // A write that is not based on a read says where the tag should be, even if the spec already says so.
  const generation = metadata?.resourceVersion ? tag?.generation : 0;
  const annotations = metadata?.resourceVersion ? metadata.annotations : (metadata?.annotations ?? tag?.annotations);
  return { ...tag, name, generation, annotations };
}

function viewOf(
  stream: ImageStream,
  name: string,
  tag = stream.spec?.tags?.find((one) => one.name === name),
): ImageStreamTag {
  const { namespace, uid, resourceVersion, labels, creationTimestamp } = stream.metadata ?? {};
  const annotations = tag?.annotations;
  return {
    apiVersion: "image.openshift.io/v1",
    kind: ImageStreamTags.kind,
    metadata: {
      namespace,
      name: `${stream.metadata?.name}:${name}`,
      uid,
      resourceVersion,
      creationTimestamp,
      labels,
      annotations,
    },
    tag,
    generation: tag?.generation ?? 0,
    lookupPolicy: stream.spec?.lookupPolicy,
  };
}

function withItem(
  view: ImageStreamTag,
  item: { created?: string; dockerImageReference: string; image: string; generation?: number },
): ImageStreamTag {
  const image = { metadata: { name: item.image }, dockerImageReference: item.dockerImageReference };
  return {
    ...view,
    metadata: { ...view.metadata, creationTimestamp: item.created },
    generation: item.generation,
    image,
  };
}

/** Each tag that has an image, with only that image's name and reference. */
function briefViews(stream: ImageStream): ImageStreamTag[] {
  const specTags = new Map(stream.spec?.tags?.map((tag) => [tag.name, tag]));
  const withoutTags = { ...stream, spec: { ...stream.spec, tags: [] } };
  return (stream.status?.tags ?? []).flatMap(({ tag, items = [] }) =>
    items.slice(0, 1).map((item) => withItem(viewOf(withoutTags, tag, specTags.get(tag)), item)),
  );
}

async function withFullImage(db: Db, view: ImageStreamTag): Promise<ImageStreamTag> {
  const { metadata: { name = "" } = {}, dockerImageReference = "" } = view.image ?? {};
  return isDigest(name) ? { ...view, image: await readImage(db, name, dockerImageReference) } : view;
}
