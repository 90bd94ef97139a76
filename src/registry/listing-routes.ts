import { RegistryError } from "../images/errors.ts";
import { listReferrers } from "../images/images.ts";
import { MediaType, parseManifest } from "../images/manifest.ts";
import { formatRepository } from "../images/registry-names.ts";
import { findRepository } from "../images/repositories.ts";
import { streamTable } from "../images/streams.ts";
import { listTags } from "../images/tags.ts";
import { formatKey, keyOf } from "../kube/objects.ts";
import { sendJson } from "../support/http.ts";
import { denied } from "./access.ts";
import { type Exchange, locationIn, type RepositoryExchange, requireDigest, requireRepository } from "./exchange.ts";

const MAX_PAGE = 100_000;

export async function getTags(exchange: RepositoryExchange): Promise<void> {
  const repository = await requireRepository(exchange);
  const fetchPage = (after: string, limit: number) => listTags(exchange.registry.store.db, repository, after, limit);
  const tags = await readPage(exchange, locationIn(exchange, "tags/list"), fetchPage);
  sendJson(exchange.response, 200, { name: formatRepository(repository), tags });
}

export async function getCatalog(exchange: Exchange): Promise<void> {
  const { registry, user, response } = exchange;
  const listAll = { verb: "list", group: "image.openshift.io", resource: "imagestreams" };
  if (!(await registry.authority.allows(user, listAll))) throw denied(user, "list the image streams of all projects");
  const names = (await streamTable.list(registry.store.db)).map((stream) => formatKey(keyOf(stream))).sort();
  const fetchPage = async (after: string, limit: number) => names.filter((name) => name > after).slice(0, limit);
  sendJson(response, 200, { repositories: await readPage(exchange, "/v2/_catalog", fetchPage) });
}

export async function getReferrers({ registry, key, target, query, response }: RepositoryExchange): Promise<void> {
  const { db } = registry.store;
  const subject = requireDigest(target);
  const repository = await findRepository(db, key);
  const referrers = repository ? await listReferrers(db, repository, subject) : [];
  const wanted = query.get("artifactType");
  const manifests = referrers
    .filter(({ state }) => state === "live")
    .map(({ digest, mediaType, bytes }) => {
      const { artifactType, config, annotations } = parseManifest(bytes, mediaType);
      return { mediaType, digest, size: bytes.length, artifactType: artifactType || config?.mediaType, annotations };
    })
    // A client may leave the "+" of a media type unescaped, which a query reads as a space.
    .filter(({ artifactType }) => !wanted || artifactType === wanted.replaceAll(" ", "+"));
  if (wanted) response.setHeader("oci-filters-applied", "artifactType");
  const index = { schemaVersion: 2, mediaType: MediaType.ociIndex, manifests };
  sendJson(response, 200, index, { "content-type": MediaType.ociIndex });
}

/** The names that `n` and `last` ask for, with a Link header if more follow. */
async function readPage(
  { query, response }: Exchange,
  path: string,
  fetchPage: (after: string, limit: number) => Promise<string[]>,
): Promise<string[]> {
  const asked = query.get("n") || String(MAX_PAGE);
  if (!/^\d+$/.test(asked)) throw new RegistryError("UNSUPPORTED", `n must be a whole number, not "${asked}"`, 400);
  const size = Math.min(Number(asked), MAX_PAGE);
  const names = await fetchPage(query.get("last") ?? "", size + 1);
  const last = names.length > size ? names[size - 1] : undefined;
  if (last) response.setHeader("link", `<${path}?${new URLSearchParams({ n: String(size), last })}>; rel="next"`);
  return names.slice(0, size);
}
