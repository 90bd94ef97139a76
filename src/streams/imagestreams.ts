import type { Context } from "../api/context.ts";
import { invalid } from "../api/errors.ts";
import type { Call, Resource } from "../api/resource.ts";
import { StoredObjects } from "../api/stored-objects.ts";
import { ago } from "../api/views.ts";
import { isPathComponent } from "../images/reference.ts";
import { formatRepository } from "../images/registry-names.ts";
import { ensureRepository, repositoryOfStream } from "../images/repositories.ts";
import { type Actor, deleteAllTags, readHistory } from "../images/tags.ts";
import type { Db } from "../store/tables.ts";
import { compareText, groupBy } from "../support/collections.ts";
import { timestamp } from "../support/duration.ts";
import { pullSpecOf } from "./resolve.ts";
import { type ImageStream, ImageStreams, imageStreamSchema } from "./schemas.ts";
import { applySpecTags, checkSpecTags, nameOf, prepareSpecTags } from "./spec-tags.ts";
import { warnOfUsers } from "./users.ts";

export type StreamObjects = StoredObjects<ImageStream>;

const TAGS_SHOWN = 10;

export function actorOf({ user }: Call): Actor {
  return { user: user.name, via: "api" };
}

export function streamObjects(context: Context): StreamObjects {
  return new StoredObjects(ImageStreams, context, {
    nameProblem: (name) =>
      isPathComponent(name) ? undefined : "must be lower-case letters and digits, with '.', '_' or '-' between them",

    async prepare({ status: _, ...sent }, previous, call) {
      if (sent.spec?.dockerImageRepository) {
        const problem = {
          field: "spec.dockerImageRepository",
          message: "importing from another registry is not supported",
        };
        throw invalid(ImageStreams, nameOf(sent).stream, [problem]);
      }
      const tags = prepareSpecTags(sent, previous);
      const spec = {
        lookupPolicy: sent.spec?.lookupPolicy ?? { local: false },
        tags: tags.length > 0 ? tags : undefined,
      };
      await checkSpecTags(context, { ...sent, spec }, previous, call);
      return { ...sent, spec };
    },

    async onCreate(tx, stream, projectUid) {
      await ensureRepository(tx, { ...nameOf(stream), projectUid });
    },

    onWrite: (tx, stream, previous, call) => applySpecTags(context, tx, stream, previous, actorOf(call)),

    beforeDelete: (stream, call) => warnOfUsers(context, call, nameOf(stream)),

    async onRemove(tx, stream, call) {
      const repository = await repositoryOfStream(tx.db, nameOf(stream));
      if (repository) await deleteAllTags(tx, repository, { ...actorOf(call), via: "stream deletion" });
    },

    present: async (db, stream) => ({ ...stream, status: await readStatus(context, db, stream) }),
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
      { name: "Updated", cell: (stream) => ago(newestFirst(stream)[0]?.created) },
    ],
  };
}

async function readStatus({ names }: Context, db: Db, stream: ImageStream): Promise<ImageStream["status"]> {
  const name = nameOf(stream);
  const repository = await repositoryOfStream(db, name);
  const history = groupBy(repository ? await readHistory(db, repository) : [], ({ tag }) => tag);
  const specTags = new Map(stream.spec?.tags?.map((tag) => [tag.name, tag]));
  const tags = [...history].map(([tag, items]) => ({
    tag,
    items: items.map((item) => ({
      created: timestamp(item.createdAt),
      dockerImageReference: pullSpecOf(names, name, item, specTags.get(tag)),
      image: item.digest ?? "",
      generation: item.generation,
    })),
  }));
  return {
    dockerImageRepository: `${names.internal}/${formatRepository(name)}`,
    publicDockerImageRepository: `${names.published}/${formatRepository(name)}`,
    tags: tags.length > 0 ? tags : undefined,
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
