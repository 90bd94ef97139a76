import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Registry as Metrics } from "prom-client";
import { Blobs } from "#core/images/blobs";
import type { Holder } from "#core/images/holder";
import { replaceHolds } from "#core/images/holds";
import { PROJECT_LABEL } from "#core/images/projects";
import { type LocalReference, RegistryNames } from "#core/images/registry-names";
import { openBlobStore } from "#core/store/open-blob-store";
import type { S3Settings } from "#core/store/s3/settings";
import { openTestStore } from "#core/store/testing/test-store";
import type { Action, Authority } from "#runtime/auth/authority";
import { createLogger } from "#runtime/config/logger";
import type { Context } from "#runtime/controller/context";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { dispatcher } from "#server/dispatch";
import { HttpListener } from "#server/listener";
import { monitoringHandlers } from "#server/monitoring";
import { registryHandler } from "../handler.ts";
import { PullThrough } from "../pull-through.ts";
import { Uploads } from "../uploads.ts";
import { WireClient } from "./wire-client.ts";

export type TestRegistry = Awaited<ReturnType<typeof startTestRegistry>>;

/** The registry on plain HTTP, with users, holds and a clock that the test controls. Every project exists but "none". */
export async function startTestRegistry(folder?: string, s3?: S3Settings) {
  const root = folder ?? (await mkdtemp(join(tmpdir(), "berth-registry-")));
  const controls = { aheadMs: 0, blindTo: "", projectUids: new Map<string, string>() };
  const store = await openTestStore(join(root, "berth.db"), () => Date.now() + controls.aheadMs);
  const blobs = new Blobs(store, await openBlobStore(store, root, s3));
  const uploads = new Uploads(blobs);
  const rights = new Map<string, (action: Action) => boolean>();
  const authority: Authority = {
    authenticate: async (token) => (rights.has(token) ? { name: token, groups: [] } : undefined),
    allows: async ({ name }, action) => rights.get(name)?.(action) ?? false,
  };
  const listener = new HttpListener(undefined);
  const url = `http://127.0.0.1:${(await listener.listen({ host: "127.0.0.1", port: 0 })).port}`;
  const stopping = new AbortController();
  const context: Context = {
    store,
    authority,
    findNamespace: async (name) =>
      name === "none"
        ? undefined
        : {
            metadata: {
              name,
              labels: { [PROJECT_LABEL]: "true" },
              uid: controls.projectUids.get(name) ?? `uid-${name}`,
            },
          },
    names: new RegistryNames({ internal: "registry.test", published: "registry.test", others: [] }),
    log: createLogger("silent"),
    metrics: new Metrics(),
    signal: stopping.signal,
  };
  const unexpected = () => Promise.reject(new Error("this is for the tests of the whole server"));
  const registry = registryHandler({
    ...context,
    blobs,
    uploads,
    pullThrough: new PullThrough(context, blobs, new OutsideRegistries({}, undefined)),
    pruning: { request: unexpected, restoredOnPull: () => undefined },
    async refreshHolds() {
      if (controls.blindTo) throw new Error(`cannot list ${controls.blindTo}`);
    },
  });
  const exact = new Map(monitoringHandlers(context, blobs.bytes));
  listener.serve(dispatcher({ registry, api: unexpected, exact }, context));

  const clients: WireClient[] = [];
  /** The user's name is also their token. */
  function user(name: string, may: (action: Action) => boolean): WireClient {
    rights.set(name, may);
    clients.push(new WireClient({ url, token: name }));
    return clients.at(-1) as WireClient;
  }
  async function stop(): Promise<void> {
    stopping.abort();
    await Promise.all(clients.map((client) => client.close()));
    await listener.close();
    blobs.bytes.close?.();
    await store.close();
  }
  return {
    ...{ root, url, store, blobs, uploads, controls, user, stop },
    admin: user("admin", () => true),
    uploadFiles: () => readdir(join(root, "uploads")),
    blobFile: (digest: string) => join(root, "blobs", digest.replace(/:(..)/, "/$1/$1")),
    /** Makes a Deployment hold these images, and no others. */
    hold(namespace: string, name: string, ...references: LocalReference[]): Promise<void> {
      const holder: Holder = { resource: "deployments.apps", kind: "Deployment", namespace, name };
      const wanted = references.map((reference) => ({ reference, reason: "its container" }));
      return store.write((tx) => replaceHolds(tx, holder, wanted));
    },
    async destroy(): Promise<void> {
      await stop();
      await rm(root, { recursive: true, force: true });
    },
  };
}
