import { algorithmOf, digestOf } from "../images/digest.ts";
import { RegistryError } from "../images/errors.ts";
import { readDetails } from "../images/image-details.ts";
import { requireParts } from "../images/images.ts";
import { MAX_MANIFEST_BYTES, parseManifest } from "../images/manifest.ts";
import { findPullable, restoreForPull } from "../images/pull.ts";
import { acceptPush } from "../images/push.ts";
import { isTag } from "../images/reference.ts";
import { formatRepository } from "../images/registry-names.ts";
import { ensureRepository, findRepository } from "../images/repositories.ts";
import { streamKey, streamTable } from "../images/streams.ts";
import { readLimited } from "../support/http.ts";
import { denied } from "./access.ts";
import { locationIn, type RepositoryExchange, requireDigest } from "./exchange.ts";

export async function getManifest({
  registry,
  request,
  response,
  user,
  key,
  target,
}: RepositoryExchange): Promise<void> {
  const { store, log } = registry;
  if (target.includes(":")) requireDigest(target);
  let image = await store.read((db) => findPullable(db, key, target, store.now()));
  if (image?.state === "pruned") {
    image = await restoreForPull(store, image);
    log.warn(
      { repository: formatRepository(key), image: target, user: user.name },
      "a pruned image was pulled, and is restored",
    );
  }
  if (!image)
    throw new RegistryError("MANIFEST_UNKNOWN", `manifest unknown: ${formatRepository(key)} has no ${target}`);

  const { digest, mediaType, bytes } = image;
  const identity = { "docker-content-digest": digest, etag: `"${digest}"` };
  if (request.headers["if-none-match"] === identity.etag) response.writeHead(304, identity).end();
  else response.writeHead(200, { ...identity, "content-type": mediaType, "content-length": bytes.length }).end(bytes);
}

export async function putManifest(exchange: RepositoryExchange): Promise<void> {
  const { registry, request, response, user, key, target } = exchange;
  const { store, blobs } = registry;
  const claimed = target.includes(":") ? requireDigest(target) : undefined;
  if (!claimed && !isTag(target)) throw new RegistryError("MANIFEST_INVALID", `"${target}" is not a tag`);
  if (!claimed) await requireStream(exchange);

  const bytes = await readLimited(request, MAX_MANIFEST_BYTES);
  if (!bytes)
    throw new RegistryError("MANIFEST_INVALID", `a manifest may have at most ${MAX_MANIFEST_BYTES} bytes`, 413);
  const digest = digestOf(bytes, claimed && algorithmOf(claimed));
  if (claimed && claimed !== digest)
    throw new RegistryError("DIGEST_INVALID", `the manifest has the digest ${digest}, not ${claimed}`);
  const manifest = parseManifest(bytes, request.headers["content-type"]);

  // Before the config is read: it must be this repository's, and as small as the manifest says.
  const repository = (await findRepository(store.db, key)) ?? (await store.write((tx) => ensureRepository(tx, key)));
  await store.read((db) => requireParts(db, repository, manifest));
  const image = { digest, bytes, manifest, details: await readDetails(blobs.bytes, manifest) };
  await store.write((tx) =>
    acceptPush(tx, repository, image, claimed ? [] : [target], { user: user.name, via: "push" }),
  );

  if (manifest.subject) response.setHeader("oci-subject", manifest.subject.digest);
  const location = locationIn(exchange, `manifests/${digest}`);
  response.writeHead(201, { location, "docker-content-digest": digest, "content-length": 0 }).end();
}

/** The first push of a tag creates the stream, as the caller. */
async function requireStream({ registry, user, key }: RepositoryExchange): Promise<void> {
  if (await streamTable.get(registry.store.db, streamKey(key))) return;
  const create = { verb: "create", group: "image.openshift.io", resource: "imagestreams", namespace: key.project };
  if (!(await registry.authority.allows(user, create)))
    throw denied(user, `create the image stream ${formatRepository(key)}`);
}
