import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { formatRepository, type RegistryNames } from "#core/images/registry-names";
import { hasWantedCopies } from "#core/images/remote";
import { type Repository, repositoryOfStream } from "#core/images/repositories";
import { aliasesOf, findSpecTags, specTagsIn } from "#core/images/spec-tags";
import type { StoredStream } from "#core/images/streams";
import { listTagNames, readHistory } from "#core/images/tags";
import type { Db } from "#core/store/tables";
import { chunks, compareText, sum } from "#core/support/collections";
import { MINUTE } from "#core/support/duration";
import { stringifyJson } from "#core/support/json";
import type { Pace } from "#core/support/pace";
import { nameOf } from "./spec-tags.ts";
import { repositoryStatus, statusTags } from "./status.ts";
import { fieldsByEntry, withTagFields } from "./stream-parts.ts";

// `oc tag` reads its whole source stream, and often then writes one tag of it. So the JSON of a large stream is kept in
// pages of tags, and such a write outdates only the pages of that tag and its aliases.

const TAGS_PER_PAGE = 200;
const MIN_TAGS = 500;
const KEPT = { maxSize: 64 * 1024 * 1024, ttl: 5 * MINUTE, ttlAutopurge: true };
const [SPEC, STATUS] = ["spec", "status"];
/** Stands for the pages in the text of the rest of a stream. It is random, so that no text from outside has it. */
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(\\d+)"(?::\\{\\})?`);

interface Page {
  tags: string[];
  /** What the tags add to the spec, to the status and to each entry of the managedFields, after a comma. */
  sections: Map<string, Buffer>;
}

interface Text {
  revision: string | undefined;
  pages: Page[];
  /** The tags that were written since the pages were made. */
  written: string[];
}

/** Renders large streams as `presentStream` shows them. */
export class StreamTexts {
  readonly #db: Db;
  readonly #names: RegistryNames;
  readonly #kept = new LRUCache<string, Text>({ ...KEPT, sizeCalculation: bytesOf });

  constructor(db: Db, names: RegistryNames) {
    this.#db = db;
    this.#names = names;
  }

  /** Undefined for a small stream, and for one with a copy under way, which may begin with no new revision. */
  async render(stream: StoredStream, pace: Pace): Promise<Buffer[] | undefined> {
    const repository = await repositoryOfStream(this.#db, nameOf(stream));
    if (!repository || (await hasWantedCopies(this.#db, repository))) return undefined;
    const [key, revision] = [formatRepository(repository), stream.metadata?.resourceVersion];
    const kept = this.#kept.get(key);
    const plan =
      kept && kept.revision === revision ? await this.#outdate(repository, kept) : await this.#plan(repository, pace);
    if (!plan) return undefined;
    const pages: Page[] = [];
    for (const page of plan) {
      pages.push(Array.isArray(page) ? await this.#renderPage(repository, page, pace) : page);
      await pace();
    }
    this.#kept.set(key, { revision, pages, written: [] });
    return assemble(this.#names, stream, pages);
  }

  /** Tells of a committed write that changed only this tag and its aliases. */
  noteWrite(before: StoredStream, after: StoredStream, tag: string): void {
    const key = formatRepository(nameOf(before));
    const kept = this.#kept.get(key);
    if (!kept || kept.revision !== before.metadata?.resourceVersion || kept.written.length === TAGS_PER_PAGE) return;
    this.#kept.set(key, { ...kept, revision: after.metadata?.resourceVersion, written: [...kept.written, tag] });
  }

  /** The tags of each page. */
  async #plan(repository: Repository, pace: Pace): Promise<string[][] | undefined> {
    const inSpec = await specTagsIn(this.#db, repository).select("name").execute();
    await pace();
    const tags = new Set([...(await listTagNames(this.#db, repository)), ...inSpec.map(({ name }) => name)]);
    return tags.size < MIN_TAGS ? undefined : paginate(tags);
  }

  /** The pages that still hold, and the tags of the others. */
  async #outdate(repository: Repository, { pages, written }: Text): Promise<(Page | string[])[]> {
    const aliases = await aliasesOf(this.#db, repository, written);
    const outdated = new Map<Page | undefined, Set<string>>();
    for (const tag of [...written, ...aliases.map(({ name }) => name)]) {
      const page = pages.findLast(({ tags: [first = ""] }) => first <= tag) ?? pages[0];
      outdated.set(page, (outdated.get(page) ?? new Set(page?.tags)).add(tag));
    }
    return pages.flatMap((page): (Page | string[])[] => {
      const tags = outdated.get(page);
      return tags ? paginate(tags) : [page];
    });
  }

  async #renderPage(repository: Repository, tags: string[], pace: Pace): Promise<Page> {
    const found = await findSpecTags(this.#db, repository, tags);
    const owned = tags.flatMap((tag) => found.get(tag) ?? []);
    const spec = owned.map(({ tag }) => tag);
    const history = await readHistory(this.#db, repository, tags, pace);
    const status = await statusTags(this.#names, this.#db, repository, spec, history, pace);
    const sections = new Map<string, Buffer>();
    for (const [name, members] of [[SPEC, spec], [STATUS, status], ...(await fieldsByEntry(owned, pace))] as const) {
      const text = stringifyJson(members).slice(1, -1);
      if (text) sections.set(name, Buffer.from(`,${text}`));
    }
    return { tags, sections };
  }
}

/** Pages of equal length, so that a full one that gains a tag is halved. */
function paginate(tags: Set<string>): string[][] {
  return [...chunks([...tags].sort(compareText), Math.ceil(tags.size / Math.ceil(tags.size / TAGS_PER_PAGE)))];
}

function assemble(names: RegistryNames, stream: StoredStream, pages: Page[]): Buffer[] {
  const sections = [...new Set(pages.flatMap(({ sections }) => [...sections.keys()]))];
  const listOf = (section: string) => (sections.includes(section) ? [MARK + sections.indexOf(section)] : undefined);
  const outline = {
    ...withTagFields(stream, new Map(sections.map((section, at) => [section, { [MARK + at]: {} }]))),
    spec: { ...stream.spec, tags: listOf(SPEC) },
    status: { ...repositoryStatus(names, nameOf(stream)), tags: listOf(STATUS) },
  };
  return stringifyJson(outline)
    .split(MARKED)
    .flatMap((part, at) => {
      if (at % 2 === 0) return Buffer.from(part);
      const texts = pages.flatMap((page) => page.sections.get(sections[Number(part)] ?? "") ?? []);
      return texts.map((text, at) => (at === 0 ? text.subarray(1) : text));
    });
}

function bytesOf({ pages }: Text): number {
  return 1 + sum(pages.flatMap(({ sections }) => [...sections.values()].map(({ length }) => length)));
}
