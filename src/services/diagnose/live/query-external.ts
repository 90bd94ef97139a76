import type { LookupFunction } from "node:net";
import { RegistryError } from "#core/images/errors";
import { AddressRefusal } from "#runtime/registry-client/address-guard";
import { locate, type RegistryClient } from "#runtime/registry-client/client";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { credentialsFor } from "#runtime/registry-client/pull-secrets";
import { causeOfRefusal, inspectOutside } from "#services/pull-check/outside-registry";
import { classifyMessage } from "../classify.ts";
import type { Cause } from "../finding.ts";
import type { LoginResult, PullQuery, PullQueryReply, PullQueryResult, QueryRegistry } from "./pull-query.ts";

type ImageLookup = Pick<PullQueryReply, "fault" | "tags">;

/** Registry hosts that resolve differently, or not at all, anywhere but on a node. */
const NODE_LOCAL = /^(localhost|127\.[\d.]+|169\.254\.[\d.]+|0\.0\.0\.0|\[::1?\]|.+\.svc(\.cluster\.local)?)(:\d+)?$/;

/** Repeats a node's pull against an external registry, with the pod's credentials for that registry. */
export async function queryExternalRegistry(
  outside: OutsideRegistries,
  askedFrom: string,
  query: PullQuery,
  signal: AbortSignal,
): Promise<PullQueryResult> {
  const { image, secrets } = query;
  const untried = secrets ? "none" : "unread";
  const hasLogin = hasCredentials(query);
  let login: LoginResult = hasLogin ? "accepted" : untried;
  try {
    const found = await outside.visitAsPod(image, secrets ?? [], signal, (client, repository) => {
      // The anonymous client is tried last, after every login was refused.
      if (hasLogin && client.isAnonymous) login = "refused";
      return lookUpImage(client, repository, query);
    });
    return { askedFrom, login, ...found };
  } catch (error) {
    if (error instanceof AddressRefusal) return { notAsked: `${askedFrom} is ${error.message}` };
    if (!(error instanceof RegistryError)) throw error;
    const summary = signal.aborted ? "it did not answer in time" : error.message;
    return { askedFrom, login, fault: { cause: causeOf(error, query), summary } };
  }
}

/** Queries registries from the CLI's machine, which does not know which authorities the nodes trust. */
export function queryFromThisMachine(lookup?: LookupFunction): QueryRegistry {
  const askedFrom = "this machine";
  return async (query, signal) => {
    const { registry } = locate(query.image);
    if (NODE_LOCAL.test(registry)) return { notAsked: `only the cluster's nodes know what ${registry} means` };
    const ask = (insecure: boolean, asked: PullQuery) =>
      queryExternalRegistry(
        OutsideRegistries.unguarded({ [registry]: { insecure } }, lookup),
        askedFrom,
        asked,
        signal,
      );

    const verified = await ask(false, query);
    const cause = "fault" in verified ? verified.fault?.cause : undefined;
    if (!query.reachedByNode || (cause !== "plain-http-registry" && cause !== "tls-untrusted")) return verified;
    // The node trusts this registry, but it cannot be verified from here, so it gets no password.
    const unverified = await ask(true, { ...query, secrets: query.secrets && [] });
    return "login" in unverified && hasCredentials(query) ? { ...unverified, login: "withheld" } : unverified;
  };
}

function hasCredentials({ image, secrets = [] }: PullQuery): boolean {
  const { registry, repository } = locate(image);
  return credentialsFor(secrets, registry, repository).length > 0;
}

async function lookUpImage(
  client: RegistryClient,
  repository: string,
  { image, platform }: PullQuery,
): Promise<ImageLookup> {
  try {
    return { fault: await inspectOutside(client, repository, image, platform ? [platform] : []) };
  } catch (error) {
    if (!(error instanceof RegistryError) || error.code !== "MANIFEST_UNKNOWN") throw error;
    const name = `${client.registry}/${repository}`;
    const tags = await client.listTags(repository, "UNKNOWN").catch((refusal: unknown) => {
      // Some registries list no tags at all, so a bare 404 does not show that there is no such repository.
      if (refusal instanceof RegistryError && refusal.code === "NAME_UNKNOWN") throw refusal;
      return undefined;
    });
    const summary = `${name} has no ${image.digest ?? `tag ${image.tag ?? "latest"}`}`;
    return { tags, fault: { cause: causeOfRefusal(error, image), summary } };
  }
}

/** The client reports every connection failure as UNAVAILABLE, so the message decides the cause. */
function causeOf(error: RegistryError, { image }: PullQuery): Cause {
  if (error.code !== "UNAVAILABLE") return causeOfRefusal(error, image);
  const result = classifyMessage(error.message, { pulling: true });
  return result && !result.symptom && !result.likely ? result.cause : "registry-unreachable";
}
