import { setMaxListeners } from "node:events";
import { Registry as Metrics } from "prom-client";
import { onTestFinished } from "vitest";
import { type Digest, digestOf } from "#core/images/digest";
import { resolveHolds } from "#core/images/holds";
import { PROJECT_LABEL } from "#core/images/projects";
import { INTERNAL_REGISTRY, RegistryNames } from "#core/images/registry-names";
import { BareRegistry } from "#core/images/testing/bare-registry";
import { uniqueBy } from "#core/support/collections";
import { isMaster } from "#runtime/auth/authority";
import { createLogger } from "#runtime/config/logger";
import type { Context } from "#runtime/controller/context";

export const NAMES = new RegistryNames({
  internal: INTERNAL_REGISTRY,
  published: "127.0.0.1:8443",
  others: ["registry.example.test"],
});
export const APP = `${INTERNAL_REGISTRY}/team/app`;
export const [ONE, TWO] = ["one", "two"].map((content) => digestOf(content)) as [Digest, Digest];

/** A server's context around a store in memory that has the repository team/app. It ends with the test. */
export async function bareContext(overrides: Partial<Context> = {}) {
  const registry = await BareRegistry.open();
  const repository = await registry.repository("app");
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const { store } = registry;
  onTestFinished(() => {
    stopping.abort();
    return store.close();
  });
  const context: Context = {
    store,
    names: NAMES,
    authority: { authenticate: async () => undefined, allows: async (user) => isMaster(user) },
    findNamespace: async (name) => ({
      metadata: { name, labels: { [PROJECT_LABEL]: "true" }, uid: repository.projectUid },
    }),
    log: createLogger("silent"),
    metrics: new Metrics(),
    signal: stopping.signal,
    ...overrides,
  };
  /** The names of all that hold a digest. */
  async function holdersOf(digest: Digest): Promise<string[]> {
    const holds = (await resolveHolds(store.db, repository, store.now())).filter((hold) => hold.digest === digest);
    return uniqueBy(
      holds.map(({ holder }) => holder.name),
      String,
    ).sort();
  }
  return { context, registry, repository, holdersOf };
}
