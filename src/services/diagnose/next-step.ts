import { formatReference } from "#core/images/reference";
import { quote } from "#core/support/shell";
import type { Cause, Client, Finding, ObjectName } from "./finding.ts";
import { completed } from "./image-names.ts";
import { ADVICE, type Known } from "./rules/advice.ts";

export interface Circumstances {
  image?: string | null;
  affected?: ObjectName[];
  evidence?: string[];
  /** Where an image of the same name is. */
  elsewhere?: string;
  client?: Client;
}

/** Advice and a command for a cause. A value goes into the command only if it is a well-formed name, and then quoted. */
export function nextStep(cause: Cause, circumstances: Circumstances): Pick<Finding, "advice" | "fix"> {
  const { advice, fix } = ADVICE[cause];
  return { advice, fix: fix(knownFrom(circumstances)) };
}

/** A command for the workload, such as `dc/web`, that the input did not name. */
export function forWorkload(fix: string, workload: string): string {
  return fix.replace(/ WORKLOAD\b/, () => ` ${quote(workload)}`);
}

function knownFrom({ image, affected = [], evidence = [], elsewhere, client = "kubectl" }: Circumstances): Known {
  const said = evidence.join(" ");
  const reference = image ? completed(image) : undefined;
  const home = elsewhere ? completed(elsewhere) : undefined;
  const contacted = /https?:\/\/([a-z\d][a-z\d.-]{0,252}(?::\d{1,5})?)\/v2\//.exec(said)?.[1];
  const registry = contacted ?? reference?.registry ?? "REGISTRY";
  const [, host = registry, port = "443"] = /^(.*):(\d+)$/.exec(registry) ?? [];
  const pod = affected.find(({ kind }) => kind === "Pod");
  const object = pod ?? affected.find(({ kind }) => /^[A-Z]\w{1,62}$/.test(kind) && kind !== "Workload");
  const namespace = checked(object?.namespace);
  const name = checked(object?.name);
  return {
    client: namespace ? [client, "-n", namespace] : [client],
    pod: checked(pod?.name) ?? "POD",
    object: object && name ? `${object.kind.toLowerCase()}/${name}` : "pod/POD",
    image: reference ? formatReference(reference) : "IMAGE",
    repository: reference ? `${reference.registry}/${reference.path}` : "REPOSITORY",
    registry,
    host: checked(/\blookup ([\w.-]{1,253})/.exec(said)?.[1]) ?? host,
    address: `${host}:${port}`,
    secret:
      checked(/(?:pull secrets? (?:\(|[a-z\d-]{1,63}\/)|pull secrets: |secrets? ")([\w.-]{1,253})/.exec(said)?.[1]) ??
      "SECRET",
    better: home && formatReference({ ...home, tag: reference?.tag, digest: reference?.digest }),
  };
}

function checked(name: string | undefined): string | undefined {
  return name && /^[a-z\d][a-z\d.-]{0,252}$/.test(name) ? name : undefined;
}
