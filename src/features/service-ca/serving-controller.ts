import type { Service } from "kubernetes-types/core/v1.js";
import { LRUCache } from "lru-cache";
import { Secrets, Services } from "#core/kinds/kubernetes";
import { keyOf, type ObjectKey } from "#core/kinds/objects";
import { hasReason } from "#core/kinds/status";
import type { Cluster } from "#core/kube/cluster";
import { identityOnly } from "#core/kube/informer";
import { certificateIn } from "#core/kube/secrets";
import type { ReconcileResult } from "#core/kube/work-queue";
import { DAY, SECOND } from "#core/support/duration";
import type { Certificate } from "#runtime/config/certificates";
import { startController, watch } from "#runtime/controller/controller";
import type { LeaderContext } from "#runtime/controller/leader";
import { hasAnnotations, inBothSpellings } from "./annotations.ts";
import { ownNameIn } from "./authority.ts";
import { followSigner } from "./authority-controller.ts";
import type { Scope } from "./scope.ts";
import { conflictWith, isCurrent, issueSecret, requestProblem, secretNameOf } from "./serving-secret.ts";

/** Each key takes a good part of a second, in one of the four threads that also read the registry's files. */
const CONCURRENCY = 2;
/** No watch tells when a quota has room again. */
const RETRY_MS = 30 * SECOND;

/** Keeps the Secret of each Service that asks for one, and says on the Service who signed it or why there is none. */
export function startServingController(context: LeaderContext, cluster: Cluster, scope: Scope): void {
  const { kube } = cluster;
  const signer = followSigner(cluster);
  const services = cluster.informer(Services, { metadataOnly: true, trim: requestOnly });
  const secrets = cluster.informer(Secrets, { metadataOnly: true, trim: identityOnly });
  /** The keys of refused Secrets, by the Service's UID. Else each retry under a full quota would make another. */
  const unusedKeys = new LRUCache<string, string>({ max: 10_000, ttl: DAY });

  /** Gives the reason if the Service is left without its certificate. */
  async function keepSecret(service: Service, authority: Certificate): Promise<string | undefined> {
    const problem = requestProblem(service, context.names.all);
    if (problem) return problem;
    const secret = await kube.find(Secrets, { ...keyOf(service), name: secretNameOf(service) ?? "" });
    const conflict = secret && conflictWith(secret, service);
    if (conflict || (secret && isCurrent(secret, service, authority))) return conflict;
    const uid = service.metadata?.uid ?? "";
    const issued = await issueSecret(service, authority, secret, unusedKeys.get(uid));
    unusedKeys.delete(uid);
    try {
      await (secret ? kube.replace(Secrets, issued) : kube.create(Secrets, issued));
      return undefined;
    } catch (error) {
      if (!hasReason(error, "Forbidden", "Invalid")) throw error;
      unusedKeys.set(uid, certificateIn(issued).key);
      return error.message;
    }
  }

  async function reconcile(key: ObjectKey): Promise<ReconcileResult | undefined> {
    const authority = signer.current()?.authority;
    if (!authority || !services.get(key) || !scope.covers(key.namespace)) return;
    const service = await kube.find(Services, key);
    if (!service || !secretNameOf(service) || service.metadata?.deletionTimestamp) return;

    const problem = await keepSecret(service, authority);
    const annotations = inBothSpellings({
      "serving-cert-signed-by": problem ? null : (ownNameIn(authority.cert) ?? null),
      "serving-cert-generation-error": problem ?? null,
      // An exported Service may have it. Berth never stops trying, so it counts nothing.
      "serving-cert-generation-error-num": null,
    });
    if (!hasAnnotations(service, annotations)) {
      await kube.patch(Services, key, { metadata: { uid: service.metadata?.uid, annotations } });
      if (problem) await cluster.event(service, "Warning", "CertificateNotIssued", problem);
    }
    // The rest bounds the cost of a tool that keeps undoing this.
    return { againInMs: problem ? RETRY_MS : DAY, restMs: SECOND };
  }

  const watches = [
    watch(services),
    watch(secrets, (secret) => {
      const { namespace, name } = keyOf(secret);
      return services.list(namespace).flatMap((service) => (secretNameOf(service) === name ? keyOf(service) : []));
    }),
    scope.watch((namespace) => services.list(namespace).map(keyOf)),
    ...signer.watches(() => services.list().map(keyOf)),
  ];
  startController(context, { name: "serving-certificates", watches, reconcile, concurrency: CONCURRENCY });
}

function requestOnly(service: Service): Service | undefined {
  const name = secretNameOf(service);
  if (!name) return undefined;
  const annotations = inBothSpellings({ "serving-cert-secret-name": name });
  return { metadata: { ...identityOnly(service).metadata, annotations } };
}
