import { setMaxListeners } from "node:events";
import { Registry as Metrics } from "prom-client";
import { Blobs } from "#core/images/blobs";
import { INTERNAL_REGISTRY } from "#core/images/registry-names";
import { parseQuantity } from "#core/kinds/quantity";
import type { Store } from "#core/store/store";
import { messageOf, UsageError } from "#core/support/errors";
import { writeWhenThereIsRoom } from "#core/support/periodic";
import { clusterNamespaceFinder } from "#features/projects/cluster-namespaces";
import { storedNamespaceFinder } from "#features/projects/stored-namespaces";
import { frontDoorOf, NO_FRONT_DOOR } from "#features/users/front-door";
import { AuditWriter } from "#runtime/audit/writer";
import { writeAccess } from "#runtime/config/access";
import { clearServerRecord, lockForServing, recordServer } from "#runtime/config/process";
import { openBlobs, openStore, rememberStorage } from "#runtime/config/storage";
import type { Context } from "#runtime/controller/context";
import { agreeOnAdminToken, followAdminToken } from "./admin-token.ts";
import { attach } from "./attachment.ts";
import { authorityOf } from "./callers.ts";
import { dispatcher } from "./dispatch.ts";
import { openEndpoint } from "./endpoint.ts";
import { loadFeatures } from "./features.ts";
import { readGivenCertificate } from "./given-certificate.ts";
import { startHandlers } from "./handlers.ts";
import { registryNames, SERVICE_HOST } from "./identity.ts";
import type { Lifetime, ServerOptions } from "./options.ts";
import { followRegistryNames, shareAuthority } from "./shared-identity.ts";

/** A server that answers at `url`. `stop` resolves once it has released its port and its data. */
export interface RunningServer {
  url: string;
  stop(): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  options.signal?.addEventListener("abort", () => stopping.abort());
  const cleanups: (() => unknown)[] = [];
  async function stop(): Promise<void> {
    stopping.abort();
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  }
  try {
    return {
      url: await assemble(options, { signal: stopping.signal, onStop: (cleanup) => cleanups.push(cleanup) }),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function assemble(options: ServerOptions, lifetime: Lifetime): Promise<string> {
  const { data, config, log, connection, certificate } = options;
  const { signal } = lifetime;
  const frontDoor = frontDoorOf(options.mode, options.frontDoor);
  if (config.signIn.openid && !frontDoor) throw new UsageError(`signIn.openid: ${NO_FRONT_DOOR}`);
  const given = typeof certificate === "object" ? await readGivenCertificate(certificate) : undefined;
  const { store, blobs } = await openStorage(options, lifetime);
  const metrics = new Metrics();
  const auditWriter = new AuditWriter({ store, log, metrics, signal }, parseQuantity(config.audit.maxSize));
  // Runs after the last request has been answered, and before the store closes.
  lifetime.onStop(() => auditWriter.flush().catch((error) => log.warn(`audit events are lost: ${messageOf(error)}`)));
  await shareAuthority(store, options);
  // Before the wait for the cluster, which may be starting too.
  const featureStarters = await loadFeatures(connection !== undefined);
  const attachment = connection && (await attach(connection, store, options, signal));
  const cluster = attachment?.cluster;
  const endpoint = await openEndpoint(options, lifetime, attachment, given);
  const { url, ca } = endpoint;

  const admin = await agreeOnAdminToken(store, options);
  const findNamespace = cluster ? clusterNamespaceFinder(cluster) : storedNamespaceFinder(store);
  const context: Context = {
    store,
    log,
    signal,
    metrics,
    names: await registryNames({ store, log, signal }, mainNames(endpoint.published, options), config),
    authority: authorityOf({ store, findNamespace }, cluster, () => admin.current, frontDoor),
    findNamespace,
  };
  followRegistryNames(context);
  const handlers = await startHandlers(context, options, {
    featureStarters,
    blobs,
    attachment,
    endpoint,
    auditWriter,
    frontDoor,
  });

  if (!cluster) {
    const serverName = given && SERVICE_HOST;
    await writeAccess(data, { apiServer: url, apiCa: ca.cert, serverName, url, token: admin.current });
    followAdminToken(context, options, admin);
  }
  if (options.mode !== "local") {
    await writeWhenThereIsRoom(context, "recording the server's process", () => recordServer(data, url));
    lifetime.onStop(() => clearServerRecord(data));
  }
  endpoint.listener.serve(dispatcher(handlers, context), { upgrades: Boolean(cluster && frontDoor) });
  return url;
}

async function openStorage(
  { data, config }: ServerOptions,
  { onStop }: Lifetime,
): Promise<{ store: Store; blobs: Blobs }> {
  await data.claim();
  onStop((await lockForServing(data)).release);
  const store = await openStore(data, config);
  onStop(() => store.close());
  const bytes = await openBlobs(data, store, config);
  onStop(() => bytes.close?.());
  await rememberStorage(data, config);
  return { store, blobs: new Blobs(store, bytes) };
}

/** What pods call the registry, and what clients outside do. A pod's own address means nothing to either. */
function mainNames(address: string, { mode, registryHost }: ServerOptions): { internal: string; published: string } {
  if (mode !== "installed") return { internal: mode === "alone" ? address : INTERNAL_REGISTRY, published: address };
  const name = registryHost ?? INTERNAL_REGISTRY;
  return { internal: name, published: name };
}
