import type { LookupFunction } from "node:net";
import { RegistryError } from "#core/images/errors";
import { AddressRefusal } from "#runtime/registry-client/address-guard";
import { locate, type RegistryClient } from "#runtime/registry-client/client";
import { OutsideRegistries } from "#runtime/registry-client/outside";
import { credentialsFor } from "#runtime/registry-client/pull-secrets";
import { causeOfRefusal, inspectOutside } from "#services/pull-check/outside-registry";
import { classifyMessage } from "../classify.ts";
import type { Cause } from "../finding.ts";
import type { Answer, AskRegistry, Login, Question, Reply } from "./question.ts";

type Found = Pick<Reply, "fault" | "tags">;

/** Asked from elsewhere, these names mean nothing, or another machine than they do to a node. */
const NODE_LOCAL = /^(localhost|127\.[\d.]+|169\.254\.[\d.]+|0\.0\.0\.0|\[::1?\]|.+\.svc(\.cluster\.local)?)(:\d+)?$/;

/** Asks another registry than Berth's own what a node asked it, with those of the pod's credentials that are for it. */
export async function askOutside(
  outside: OutsideRegistries,
  askedFrom: string,
  question: Question,
  signal: AbortSignal,
): Promise<Answer> {
  const { image, secrets } = question;
  const untried = secrets ? "none" : "unread";
  const hasLogin = hasCredentials(question);
  let login: Login = hasLogin ? "accepted" : untried;
  try {
    const found = await outside.visitAsPod(image, secrets ?? [], signal, (client, repository) => {
      // It is tried last, after every login was refused.
      if (hasLogin && client.isAnonymous) login = "refused";
      return look(client, repository, question);
    });
    return { askedFrom, login, ...found };
  } catch (error) {
    if (error instanceof AddressRefusal) return { notAsked: `${askedFrom} is ${error.message}` };
    if (!(error instanceof RegistryError)) throw error;
    const summary = signal.aborted ? "it did not answer in time" : error.message;
    return { askedFrom, login, fault: { cause: causeOf(error, question), summary } };
  }
}

/** For a command that has only a kubeconfig. It knows nothing of what the nodes trust. */
export function askingFromHere(lookup?: LookupFunction): AskRegistry {
  const askedFrom = "this machine";
  return async (question, signal) => {
    const { registry } = locate(question.image);
    if (NODE_LOCAL.test(registry)) return { notAsked: `only the cluster's nodes know what ${registry} means` };
    const ask = (insecure: boolean, asked: Question) =>
      askOutside(OutsideRegistries.unguarded({ [registry]: { insecure } }, lookup), askedFrom, asked, signal);

    const verified = await ask(false, question);
    const cause = "fault" in verified ? verified.fault?.cause : undefined;
    if (!question.reachedByNode || (cause !== "plain-http-registry" && cause !== "tls-untrusted")) return verified;
    // The node was told to trust this registry. Here nothing vouches for it, so it gets no password.
    const unverified = await ask(true, { ...question, secrets: question.secrets && [] });
    return "login" in unverified && hasCredentials(question) ? { ...unverified, login: "withheld" } : unverified;
  };
}

function hasCredentials({ image, secrets = [] }: Question): boolean {
  const { registry, repository } = locate(image);
  return credentialsFor(secrets, registry, repository).length > 0;
}

async function look(client: RegistryClient, repository: string, { image, platform }: Question): Promise<Found> {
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

/** The client has one code for all that keeps it from a registry; the words tell those apart. */
function causeOf(error: RegistryError, { image }: Question): Cause {
  if (error.code !== "UNAVAILABLE") return causeOfRefusal(error, image);
  const verdict = classifyMessage(error.message, { pulling: true });
  return verdict && !verdict.symptom && !verdict.likely ? verdict.cause : "registry-unreachable";
}
