import { isPathComponent } from "#core/images/reference";
import { ensureRepository, repositoryOfStream } from "#core/images/repositories";
import { rememberStream } from "#core/images/restore";
import { deleteAllTags } from "#core/images/streams";
import { compareText } from "#core/support/collections";
import type { Resource } from "#runtime/api/resource";
import { StoredObjects } from "#runtime/api/stored-objects";
import { ago } from "#runtime/api/views";
import type { Context } from "#runtime/controller/context";
import { warnOfUsers } from "./deletion-warning.ts";
import { withoutLastCheck } from "./imports/annotations.ts";
import { type ImageStream, ImageStreams, imageStreamSchema } from "./schemas.ts";
import { actorOf, applySpecTags, checkSpecTags, nameOf, prepareSpecTags } from "./spec-tags.ts";
import { withStatus } from "./status.ts";

export type StreamObjects = StoredObjects<ImageStream>;

const TAGS_SHOWN = 10;

export function streamNameProblem(name: string): string | undefined {
  return isPathComponent(name) ? undefined : "must be lower-case letters and digits, with '.', '_' or '-' between them";
}

export function streamObjects(context: Context): StreamObjects {
  return new StoredObjects(ImageStreams, context, {
    nameProblem: streamNameProblem,

    async prepare({ status: _, ...sent }, previous, call) {
      const tags = prepareSpecTags(sent, previous);
      const spec = {
        lookupPolicy: sent.spec?.lookupPolicy ?? { local: false },
        dockerImageRepository: sent.spec?.dockerImageRepository,
        tags: tags.length > 0 ? tags : undefined,
      };
      await checkSpecTags(context, { ...sent, spec }, previous, call);
      const isNewRepository = spec.dockerImageRepository !== previous?.spec?.dockerImageRepository;
      return { ...(isNewRepository ? withoutLastCheck(sent) : sent), spec };
    },

    async onCreate(tx, stream, projectUid) {
      await ensureRepository(tx, { ...nameOf(stream), projectUid });
    },

    onWrite: (tx, stream, previous, call) => applySpecTags(context, tx, stream, previous, call),

    beforeDelete: (stream, call) => warnOfUsers(context, call, nameOf(stream)),

    async onRemove(tx, stream, call) {
      const repository = await repositoryOfStream(tx.db, nameOf(stream));
      if (!repository) return;
      await rememberStream(tx, repository, stream);
      await deleteAllTags(tx, repository, stream, { ...actorOf(call), via: "stream deletion" });
    },

    present: (db, stream) => withStatus(context.names, db, stream),
  });
}

export function streamResource(storage: StreamObjects): Resource<ImageStream> {
  return {
    type: ImageStreams,
    schema: imageStreamSchema,
    storage,
    shortNames: ["is"],
    categories: ["all"],
    columns: [
      { name: "Image Repository", cell: ({ status }) => status?.publicDockerImageRepository ?? "" },
      { name: "Tags", cell: (stream) => summarize(newestFirst(stream).map(({ tag }) => tag)) },
      { name: "Updated", cell: (stream) => ago(newestFirst(stream)[0]?.created || undefined) },
    ],
  };
}

function newestFirst({ status }: ImageStream): { tag: string; created: string }[] {
  const tags = (status?.tags ?? []).map(({ tag, items }) => ({ tag, created: items?.[0]?.created ?? "" }));
  return tags.sort((a, b) => compareText(b.created, a.created));
}

function summarize(tags: string[]): string {
  const more = tags.length - TAGS_SHOWN;
  return tags.slice(0, TAGS_SHOWN).join(",") + (more > 0 ? ` + ${more} more...` : "");
}
