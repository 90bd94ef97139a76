import { coalesced } from "#core/support/concurrency";
import { DAY } from "#core/support/duration";
import { periodically } from "#core/support/periodic";
import { portOf, reachableAt, readAccess } from "#runtime/config/access";
import type { KeyPair } from "#runtime/config/certificates";
import type { Attachment } from "./attachment.ts";
import { followGivenCertificate, type GivenCertificate } from "./given-certificate.ts";
import { servingCertificate } from "./identity.ts";
import { HttpListener } from "./listener.ts";
import { followNodeAddresses } from "./node-addresses.ts";
import type { Lifetime, ServerOptions } from "./options.ts";

/** Where requests come in. */
export interface ListeningEndpoint {
  listener: HttpListener;
  /** Berth's own certificate authority. */
  ca: KeyPair;
  /** Where clients reach the server. */
  url: string;
  /** Where this process does, which in the local cluster is another network. */
  ownUrl: string;
  /** The host and port of `url`. */
  published: string;
  /** The hosts of the operator's certificate, with the port: names by which workloads may well pull. */
  certifiedNames: string[];
}

const DEFAULT_PORT = 8443;

/** Starts listening, and keeps the certificates current. `given` is the one in `options.certificate`. */
export async function openEndpoint(
  options: ServerOptions,
  { signal, onStop }: Lifetime,
  attachment: Attachment | undefined,
  given: GivenCertificate | undefined,
): Promise<ListeningEndpoint> {
  const { data, config, log, bind, certificate, listenFd } = options;
  const { authority: ca, serving } = await servingCertificate(data, [bind], config.registry.aliases);
  const tls = certificate === "none" ? undefined : { ...serving, ca: attachment?.frontProxy.ca, preferred: given };
  const listener = new HttpListener(tls);
  onStop(() => listener.close());
  attachment?.onFrontProxyChange((proxy) => listener.updateTls({ ca: proxy.ca }));
  keepRenewing(listener, options, signal, attachment);
  if (typeof certificate === "object" && given)
    void followGivenCertificate({ log, signal }, certificate, given, (preferred) => listener.updateTls({ preferred }));

  const lastRun = await readAccess(data);
  const port = options.port ?? (lastRun ? portOf(lastRun) : DEFAULT_PORT);
  const own = reachableAt(await listener.listen({ host: bind, port, orAnyPort: options.port === undefined }));
  const published = listenFd === undefined ? own : reachableAt(await listener.listen({ fd: listenFd }));
  const scheme = tls ? "https" : "http";
  // In a pod the port is not the one that clients use, and the name is given.
  const certifiedNames = (options.mode === "installed" ? [] : (given?.hosts ?? [])).map((host) =>
    published.replace(/^.*:/, `${host}:`),
  );
  return { listener, ca, url: `${scheme}://${published}`, ownUrl: `${scheme}://${own}`, published, certifiedNames };
}

function keepRenewing(
  listener: HttpListener,
  { data, config, log, bind, mode }: ServerOptions,
  signal: AbortSignal,
  attachment: Attachment | undefined,
): void {
  let nodeAddresses: string[] = [];
  const renew = coalesced(async () => {
    const { cert, key } = (await servingCertificate(data, [bind, ...nodeAddresses], config.registry.aliases)).serving;
    listener.updateTls({ cert, key });
  });
  void periodically({ log, signal }, "renewing the certificate", DAY, renew);
  if (!attachment || mode !== "installed") return;
  followNodeAddresses(attachment.cluster, (addresses) => {
    nodeAddresses = addresses;
    return renew();
  });
}
