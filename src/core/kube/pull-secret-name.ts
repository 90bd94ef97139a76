import { createHash } from "node:crypto";
import { formatKey, type ObjectKey } from "#core/kinds/objects";

/** The name of a service account's pull secret. It is known beforehand, so an account can list it when it is created. */
export function pullSecretName(account: ObjectKey): string {
  const suffix = createHash("sha256").update(formatKey(account)).digest("hex").slice(0, 5);
  return `${account.name.slice(0, 230).replace(/\.$/, "")}-dockercfg-${suffix}`;
}
