import { randomBytes } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { type Dispatcher, Pool } from "undici";
import { type Digest, type DigestAlgorithm, digestOf } from "#core/images/digest";
import { MediaType } from "#core/images/manifest";

/** An HTTP response of the registry, read in full. */
export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  /** Of the first error, if the body has one. */
  code?: string;
  message?: string;
}

/** A blob or a manifest. */
export interface Content {
  mediaType: string;
  digest: Digest;
  bytes: Buffer;
}

/** A manifest with the blobs that it names. */
export interface TestImage extends Content {
  blobs: Content[];
}

export function contentOf(value: Buffer | object, mediaType: string, algorithm?: DigestAlgorithm): Content {
  const bytes = Buffer.isBuffer(value) ? value : Buffer.from(JSON.stringify(value));
  return { mediaType, bytes, digest: digestOf(bytes, algorithm) };
}

export function randomLayer(size = 1024, algorithm?: DigestAlgorithm): Content {
  return contentOf(randomBytes(size), MediaType.ociLayerGzip, algorithm);
}

export function descriptorOf({ mediaType, digest, bytes }: Content) {
  return { mediaType, digest, size: bytes.length };
}

/** `fields` are added to the manifest, or replace its own. */
export function newImage(layers = [randomLayer()], fields: object = {}, algorithm?: DigestAlgorithm): TestImage {
  const rootfs = { type: "layers", diff_ids: layers.map(({ digest }) => digest) };
  const config = contentOf({ architecture: "amd64", os: "linux", rootfs }, MediaType.ociConfig, algorithm);
  const parts = { config: descriptorOf(config), layers: layers.map(descriptorOf) };
  const manifest = { schemaVersion: 2, mediaType: MediaType.ociManifest, ...parts, ...fields };
  return { ...contentOf(manifest, manifest.mediaType, algorithm), blobs: [config, ...layers] };
}

export function newIndex(children: Content[], fields: object = {}): Content {
  const index = { schemaVersion: 2, mediaType: MediaType.ociIndex, manifests: children.map(descriptorOf), ...fields };
  return contentOf(index, index.mediaType);
}

/** The distribution protocol, request by request, with no retries and nothing put right. */
export class WireClient {
  readonly #pool: Pool;
  readonly #token: string | undefined;

  constructor({ url, ca, token }: { url: string; ca?: string; token?: string }) {
    this.#pool = new Pool(url, { connect: { ca } });
    this.#token = token;
  }

  /** A path that does not start with a slash is under /v2/. */
  open(method: string, path: string, body?: Dispatcher.RequestOptions["body"], headers?: Record<string, string>) {
    const full = path.startsWith("/") ? path : `/v2/${path}`;
    const withToken = { authorization: this.#token && `Bearer ${this.#token}`, ...headers };
    // By default undici opens a new connection after each HEAD, which real clients do not.
    return this.#pool.request({ method, path: full, body, headers: withToken, reset: false });
  }

  async send(...request: Parameters<WireClient["open"]>): Promise<Answer> {
    const { statusCode: status, headers, body: stream } = await this.open(...request);
    const body = Buffer.from(await stream.arrayBuffer());
    const isError = status >= 400 && body.toString().startsWith('{"errors"');
    return { status, headers, body, ...(isError && JSON.parse(body.toString()).errors[0]) };
  }

  async expect(status: number, ...request: Parameters<WireClient["open"]>): Promise<Answer> {
    const answer = await this.send(...request);
    if (answer.status !== status) throw new UnexpectedAnswer(`${request[0]} ${request[1]}`, answer);
    return answer;
  }

  /** Gives the upload's location. */
  async startUpload(repository: string): Promise<string> {
    return locationOf(await this.expect(202, "POST", `${repository}/blobs/uploads/`));
  }

  /** As most clients do it: ask, start, send, finish. */
  async pushBlob(repository: string, { digest, bytes }: Content): Promise<void> {
    if ((await this.send("HEAD", `${repository}/blobs/${digest}`)).status === 200) return;
    const location = locationOf(await this.expect(202, "PATCH", await this.startUpload(repository), bytes));
    await this.expect(201, "PUT", withDigest(location, digest));
  }

  putManifest(repository: string, manifest: Content, reference: string = manifest.digest): Promise<Answer> {
    const headers = { "content-type": manifest.mediaType };
    return this.send("PUT", `${repository}/manifests/${reference}`, manifest.bytes, headers);
  }

  async push<T extends Content & { blobs?: Content[] }>(repository: string, image: T, reference?: string): Promise<T> {
    await Promise.all((image.blobs ?? []).map((blob) => this.pushBlob(repository, blob)));
    const answer = await this.putManifest(repository, image, reference);
    if (answer.status !== 201) throw new UnexpectedAnswer(`PUT of a manifest in ${repository}`, answer);
    return image;
  }

  /** Fetches an image and its blobs, and gives its digest. It throws unless every byte is right. */
  async pull(repository: string, reference: string): Promise<Digest> {
    const { body } = await this.expect(200, "GET", `${repository}/manifests/${reference}`);
    const { config, layers } = JSON.parse(body.toString());
    for (const { digest } of [config, ...layers]) {
      const blob = await this.expect(200, "GET", `${repository}/blobs/${digest}`);
      if (digestOf(blob.body, digest.split(":")[0]) !== digest) throw new Error(`${digest} came back damaged`);
    }
    return digestOf(body, reference.startsWith("sha512:") ? "sha512" : "sha256");
  }

  async json(path: string) {
    return JSON.parse((await this.expect(200, "GET", path)).body.toString());
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}

export class UnexpectedAnswer extends Error {
  readonly answer: Answer;

  constructor(request: string, answer: Answer) {
    super(`${request} was answered with ${answer.status}: ${answer.body}`);
    this.answer = answer;
  }
}

export function locationOf({ headers }: Answer): string {
  return String(headers.location).replace(/^https?:\/\/[^/]+/, "");
}

export function withDigest(location: string, digest: string): string {
  return `${location}${location.includes("?") ? "&" : "?"}digest=${digest}`;
}
