import { isDigest } from "#core/images/digest";
import { imageTable } from "#core/images/image-objects";
import { repositoryOfStream } from "#core/images/repositories";
import { streamTable } from "#core/images/streams";
import { readHistory } from "#core/images/tags";
import { forgetRevisions } from "#core/images/trash";
import { groupBy } from "#core/support/collections";
import { fairPace } from "#core/support/fair-queue";
import { invalid, notFound } from "#runtime/api/errors";
import { checkPreconditions } from "#runtime/api/metadata";
import type { Call, DeleteOptions, Edit, Endpoint } from "#runtime/api/resource";
import { flowOf } from "#runtime/auth/flows";
import type { Context } from "#runtime/controller/context";
import type { Pruning } from "#services/registry/pruning";
import { type ImageStream, ImageStreams, Images, imageStreamSchema } from "./schemas.ts";
import { nameOf } from "./spec-tags.ts";
import type { StreamObjects } from "./stream-objects.ts";

// What `oc adm prune images` does through the API.

/** The deletion of an Image is a prune: into the trash, and not before the last hold on it has ended. */
export function imageDeletion({ store }: Context, pruning: Pruning) {
  return async ({ name, user, dryRun, warn }: Call, { preconditions }: DeleteOptions): Promise<undefined> => {
    const image = await imageTable.get(store.db, { name });
    if (image) checkPreconditions(Images, image, preconditions);
    // An image in the trash counts as found: the pruner's own DELETE of its manifest has just put it there.
    const known = isDigest(name) && (dryRun ? image : await pruning.request(name, { user: user.name, via: "pruner" }));
    if (!known) throw notFound(Images, name);
    if (!dryRun && (await imageTable.get(store.db, { name }))) warn(`${name} is in use, and will go once it is not`);
    return undefined;
  };
}

/** The `status` of a stream. A write can only shorten the history of its tags. */
export function streamStatus({ store }: Context, streams: StreamObjects): Endpoint<ImageStream> {
  async function update(call: Call, edit: Edit<ImageStream>): Promise<ImageStream> {
    const current = await streams.get(call);
    const sent = await edit(current);
    checkPreconditions(ImageStreams, current, sent.metadata);
    const dropped = droppedRevisions(current, sent);
    const tagsKept = [...dropped].filter(([, positions]) => positions.includes(0)).map(([tag]) => tag);
    if (tagsKept.length > 0) call.warn(`a prune keeps what a tag points at now: ${tagsKept.join(", ")}`);

    const repository = await repositoryOfStream(store.db, nameOf(current));
    if (!repository) throw notFound(ImageStreams, call.name);
    const shortened = [...dropped].filter(([, positions]) => positions.length > 0);
    const tags = shortened.map(([tag]) => tag);
    const items = await readHistory(store.db, repository, tags, fairPace(flowOf(call.user)));
    const history = groupBy(items, ({ tag }) => tag);
    const ids = shortened.flatMap(([tag, positions]) =>
      positions.filter((at) => at > 0).flatMap((at) => history.get(tag)?.[at]?.id ?? []),
    );
    await store.write(
      async (tx) => {
        const latest = await streamTable.get(tx.db, call);
        if (!latest) throw notFound(ImageStreams, call.name);
        // The positions are those of the version that was read.
        checkPreconditions(ImageStreams, latest, current.metadata);
        await forgetRevisions(tx, repository, ids);
      },
      { dryRun: call.dryRun, essential: true },
    );
    return streams.get(call);
  }
  return { type: ImageStreams, schema: imageStreamSchema, storage: { get: (call) => streams.get(call), update } };
}

/** For each tag, the positions in its history of the items that `sent` leaves out. */
function droppedRevisions(current: ImageStream, sent: ImageStream): Map<string, number[]> {
  const itemsOf = ({ status }: ImageStream) => new Map(status?.tags?.map(({ tag, items }) => [tag, items ?? []]));
  const [before, after] = [itemsOf(current), itemsOf(sent)];
  const dropped = new Map<string, number[]>();
  for (const tag of new Set([...before.keys(), ...after.keys()])) {
    const kept = after.get(tag) ?? [];
    const positions: number[] = [];
    let next = 0;
    for (const [position, { image, created }] of (before.get(tag) ?? []).entries()) {
      if (kept[next]?.image === image && (kept[next]?.created ?? created) === created) next++;
      else positions.push(position);
    }
    if (next < kept.length) {
      const message = "items can only be removed here; move a tag with a push or with oc tag";
      throw invalid(ImageStreams, nameOf(current).stream, [{ field: `status.tags[${tag}].items`, message }]);
    }
    dropped.set(tag, positions);
  }
  return dropped;
}
