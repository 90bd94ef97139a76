import { buffer } from "node:stream/consumers";
import { blobsOf } from "#core/images/manifest";
import type { SpecTag } from "#core/images/spec-tags";
import { waitFor } from "#core/support/wait";
import type { TestServer } from "#server/testing/test-server";
import { type ImageStreamImport, ImageStreamImports } from "../imports/schema.ts";
import { ImageStreamMappings } from "../mappings.ts";
import { type ImageStream, ImageStreams, ImageStreamTags, type StatusTag } from "../schemas.ts";

export const LOCAL = { referencePolicy: { type: "Local" } } as const;
export const SCHEDULED = { importPolicy: { scheduled: true } };

export const dockerImage = (name: string) => ({ from: { kind: "DockerImage", name } }) as const;

/** A project of a test's own, and what `oc` would do in it. Tags are named `stream:tag`. */
export class TestProject {
  readonly server: TestServer;
  readonly name: string;

  constructor(server: TestServer, name: string) {
    this.server = server;
    this.name = name;
  }

  static async create(server: TestServer): Promise<TestProject> {
    return new TestProject(server, await server.newProject());
  }

  key(name: string) {
    return { namespace: this.name, name };
  }

  push(name: string, ...layers: string[]) {
    return this.server.push(`${this.name}/${name}`, ...layers);
  }

  stream(name: string): Promise<ImageStream> {
    return this.server.kube.get(ImageStreams, this.key(name));
  }

  istag(name: string) {
    return this.server.kube.get(ImageStreamTags, this.key(name));
  }

  tag(name: string, tag: Omit<SpecTag, "name">) {
    return this.server.kube.replace(ImageStreamTags, { metadata: this.key(name), tag: { name: "", ...tag } });
  }

  map(name: string, digest: string, dockerImageReference?: string) {
    const [stream = "", tag = ""] = name.split(":");
    const image = { metadata: { name: digest }, dockerImageReference };
    return this.server.kube.create(ImageStreamMappings, { metadata: this.key(stream), tag, image });
  }

  async import(stream: string, spec: Partial<ImageStreamImport["spec"]>) {
    const reply = await this.server.kube.create(ImageStreamImports, {
      metadata: this.key(stream),
      spec: { import: true, ...spec },
    });
    return reply.status ?? {};
  }

  async importTag(name: string, from: string, policies: Pick<SpecTag, "importPolicy" | "referencePolicy"> = {}) {
    const [stream = "", tag = ""] = name.split(":");
    return (await this.import(stream, { images: [{ ...dockerImage(from), to: { name: tag }, ...policies }] }))
      .images?.[0];
  }

  async status(name: string): Promise<StatusTag | undefined> {
    const [stream = "", tag] = name.split(":");
    return (await this.stream(stream)).status?.tags?.find((one) => one.tag === tag);
  }

  /** Digests, newest first. */
  async history(name: string): Promise<string[]> {
    return (await this.status(name))?.items?.map(({ image }) => image) ?? [];
  }

  /** Waits until the tag has this image, and no condition. */
  settled(name: string, digest: string): Promise<unknown> {
    return this.#until(name, ({ items, conditions }) => items?.[0]?.image === digest && !conditions);
  }

  /** Waits for a condition with this reason, and gives its message. */
  async failed(name: string, reason: string): Promise<string | undefined> {
    return (await this.#until(name, ({ conditions }) => conditions?.find((one) => one.reason === reason))).message;
  }

  /** Downloads and verifies all of an image, and gives its digest. */
  async pull(stream: string, reference: string): Promise<string> {
    const [{ registry }, repository] = [this.server, `${this.name}/${stream}`];
    const { digest, manifest } = await registry.getManifest(repository, reference);
    for (const blob of blobsOf(manifest)) await buffer(registry.getBlob(repository, blob));
    for (const child of manifest.children) await this.pull(stream, child.digest);
    return digest;
  }

  #until<T>(name: string, probe: (status: StatusTag) => T | false | undefined): Promise<T> {
    const look = async () => probe((await this.status(name)) ?? { tag: "" });
    return waitFor(`the tag ${name}`, look, { intervalMs: 20, timeoutMs: 25_000 });
  }
}
