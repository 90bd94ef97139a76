import { RegistryError } from "#core/images/errors";
import { MAX_MANIFEST_BYTES, MediaType } from "#core/images/manifest";
import { liveReferrers, type Referrer } from "#core/images/referrers";
import { formatRepository } from "#core/images/registry-names";
import { findRepository } from "#core/images/repositories";
import { listCatalog } from "#core/images/streams";
import { listTags } from "#core/images/tags";
import { sendJson } from "#core/support/http";
import { denied, streamAction } from "./access.ts";
import {
  locationIn,
  type RegistryExchange,
  type RepositoryExchange,
  requireDigest,
  requireRepository,
} from "./exchange.ts";

const MAX_PAGE = 100_000;
const REFERRERS_PAGE_BYTES = MAX_MANIFEST_BYTES - 1024;

export async function getTags(exchange: RepositoryExchange): Promise<void> {
  const repository = await requireRepository(exchange);
  const fetchPage = (after: string, limit: number) => listTags(exchange.registry.store.db, repository, after, limit);
  const tags = await readPage(exchange, locationIn(exchange, "tags/list"), fetchPage);
  sendJson(exchange.response, 200, { name: formatRepository(repository), tags });
}

export async function getCatalog(exchange: RegistryExchange): Promise<void> {
  const { registry, user, response } = exchange;

  if (!(await registry.authority.allows(user, streamAction("list"))))
    throw denied(user, "list the image streams of all projects");
  const fetchPage = (after: string, limit: number) => listCatalog(registry.store.db, after, limit);
  sendJson(response, 200, { repositories: await readPage(exchange, "/v2/_catalog", fetchPage) });
}

/** One index, or several pages of it if it would be larger than clients accept. */
export async function getReferrers(exchange: RepositoryExchange): Promise<void> {
  const { registry, key, target, query, response } = exchange;
  const { db } = registry.store;
  const subject = requireDigest(target);
  const repository = await findRepository(db, key);
  // A client may leave the "+" of a media type unescaped, which a query reads as a space.
  const wanted = query.get("artifactType")?.replaceAll(" ", "+");

  const manifests: Referrer[] = [];
  let bytes = 0;
  for await (const referrer of repository ? liveReferrers(db, repository, subject, query.get("last") ?? "") : []) {
    if (wanted && referrer.artifactType !== wanted) continue;
    bytes += Buffer.byteLength(JSON.stringify(referrer)) + 1;
    const last = manifests.at(-1)?.digest;
    if (last && bytes > REFERRERS_PAGE_BYTES) {
      linkToNext(exchange, locationIn(exchange, `referrers/${subject}`), {
        last,
        ...(wanted && { artifactType: wanted }),
      });
      break;
    }
    manifests.push(referrer);
  }
  if (wanted) response.setHeader("oci-filters-applied", "artifactType");
  const index = { schemaVersion: 2, mediaType: MediaType.ociIndex, manifests };
  sendJson(response, 200, index, { "content-type": MediaType.ociIndex });
}

/** The names that `n` and `last` ask for, with a Link header if more follow. */
async function readPage(
  exchange: RegistryExchange,
  path: string,
  fetchPage: (after: string, limit: number) => Promise<string[]>,
): Promise<string[]> {
  const { query } = exchange;
  const asked = query.get("n") || String(MAX_PAGE);
  if (!/^\d+$/.test(asked)) throw new RegistryError("UNSUPPORTED", `n must be a whole number, not "${asked}"`, 400);
  const size = Math.min(Number(asked), MAX_PAGE);
  const names = await fetchPage(query.get("last") ?? "", size + 1);
  const last = names.length > size ? names[size - 1] : undefined;
  if (last) linkToNext(exchange, path, { n: String(size), last });
  return names.slice(0, size);
}

function linkToNext({ response }: RegistryExchange, path: string, query: Record<string, string>): void {
  response.setHeader("link", `<${path}?${new URLSearchParams(query)}>; rel="next"`);
}
