import { formatReference } from "#core/images/reference";
import { quote } from "#core/support/shell";
import type { Cause, ClientCommand, Finding, ObjectName } from "./finding.ts";
import { normalizeImage } from "./image-names.ts";
import { ADVICE, type FixArguments } from "./rules/advice.ts";

/** What is known about a finding that its fix may name. */
export interface FixContext {
  image?: string | null;
  affected?: ObjectName[];
  evidence?: string[];
  /** The full name of an image with the same name in another registry. */
  elsewhere?: string;
  client?: ClientCommand;
}

/** Advice and a command for a cause. A value goes into the command only if it is a well-formed name, and then quoted. */
export function nextStep(cause: Cause, circumstances: FixContext): Pick<Finding, "advice" | "fix"> {
  const { advice, fix } = ADVICE[cause];
  return { advice, fix: fix(fixArguments(circumstances)) };
}

/** Replaces the WORKLOAD placeholder of a fix with a name such as `dc/web`. */
export function forWorkload(fix: string, workload: string): string {
  return fix.replace(/ WORKLOAD\b/, () => ` ${quote(workload)}`);
}

function fixArguments({
  image,
  affected = [],
  evidence = [],
  elsewhere,
  client = "kubectl",
}: FixContext): FixArguments {
  const said = evidence.join(" ");
  const reference = image ? normalizeImage(image) : undefined;
  const home = elsewhere ? normalizeImage(elsewhere) : undefined;
  const contacted = /https?:\/\/([a-z\d][a-z\d.-]{0,252}(?::\d{1,5})?)\/v2\//.exec(said)?.[1];
  const registry = contacted ?? reference?.registry ?? "REGISTRY";
  const [, host = registry, port = "443"] = /^(.*):(\d+)$/.exec(registry) ?? [];
  const pod = affected.find(({ kind }) => kind === "Pod");
  const object = pod ?? affected.find(({ kind }) => /^[A-Z]\w{1,62}$/.test(kind) && kind !== "Workload");
  const namespace = validName(object?.namespace);
  const name = validName(object?.name);
  return {
    client: namespace ? [client, "-n", namespace] : [client],
    pod: validName(pod?.name) ?? "POD",
    object: object && name ? `${object.kind.toLowerCase()}/${name}` : "pod/POD",
    image: reference ? formatReference(reference) : "IMAGE",
    repository: reference ? `${reference.registry}/${reference.path}` : "REPOSITORY",
    registry,
    host: validName(/\blookup ([\w.-]{1,253})/.exec(said)?.[1]) ?? host,
    address: `${host}:${port}`,
    secret:
      validName(/(?:pull secrets? (?:\(|[a-z\d-]{1,63}\/)|pull secrets: |secrets? ")([\w.-]{1,253})/.exec(said)?.[1]) ??
      "SECRET",
    better: home && formatReference({ ...home, tag: reference?.tag, digest: reference?.digest }),
  };
}

function validName(name: string | undefined): string | undefined {
  return name && /^[a-z\d][a-z\d.-]{0,252}$/.test(name) ? name : undefined;
}
