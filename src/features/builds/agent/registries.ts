import { Failure } from "#core/support/errors";
import { decodeText } from "#core/support/files";
import type { BuildSite } from "../pod/order.ts";
import type { ObjectData } from "./workspace.ts";

// The files that tell Buildah about registries. A JSON string is a TOML string too.

type Logins = Record<string, { auth?: string; identitytoken?: string }>;

const quoted = (value: unknown) => JSON.stringify(value);

export function registriesConf({ registry, registries }: BuildSite): string {
  const entry = (prefix: string, location: string, insecure = false) =>
    `[[registry]]\nprefix = ${quoted(prefix)}\nlocation = ${quoted(location)}\ninsecure = ${insecure}`;
  const others = Object.entries(registries).filter(([host]) => ![registry.host, ...registry.aliases].includes(host));
  return [
    // The server resolves short names. Buildah would go on to the next registry when one lacks a tag.
    "unqualified-search-registries = []",
    ...registry.aliases.map((alias) => entry(alias, registry.host)),
    ...others.map(([host, { insecure }]) => entry(host, host, insecure)),
  ].join("\n");
}

/** Buildah follows an alias when it pulls, but not when it pushes. */
export function withOwnHost(image: string, { registry }: BuildSite): string {
  const alias = registry.aliases.find((name) => image.toLowerCase().startsWith(`${name}/`));
  return alias ? registry.host + image.slice(alias.length) : image;
}

/** Images come from registries only: `FROM dir:/path` would read the pod's files. */
export const POLICY = quoted({
  default: [{ type: "reject" }],
  transports: Object.fromEntries(
    ["docker", "containers-storage"].map((transport) => [transport, { "": [{ type: "insecureAcceptAnything" }] }]),
  ),
});

/** The logins in a Docker config Secret, by registry or repository. */
export function loginsIn(name: string, secret: ObjectData): Logins {
  const config = secret.get(".dockerconfigjson") ?? secret.get(".dockercfg");
  try {
    const parsed = config ? JSON.parse(decodeText(config)) : {};
    const entries = Object.entries<Record<string, string | undefined>>(parsed.auths ?? parsed);
    return Object.fromEntries(
      entries.map(([key, { auth, username, password, identitytoken }]) => [
        key.replace(/^https?:\/\/|(\/v[12])?\/?$/g, "").replace(/^(index|registry-1)\.docker\.io/, "docker.io"),
        { auth: auth || Buffer.from(`${username}:${password}`).toString("base64"), identitytoken },
      ]),
    );
  } catch {
    // The parser's own message would quote the Secret.
    throw new Failure(`the Secret "${name}" is not a Docker configuration`);
  }
}

/** Buildah's auth file. The first Secret wins; Berth's own registry always gets the service account's token. */
export function authFile({ registry }: BuildSite, token: string, fromSecrets: Logins[]): string {
  const own = [registry.host, ...registry.aliases];
  const others = fromSecrets.toReversed().flatMap((logins) => Object.entries(logins));
  return quoted({
    auths: Object.fromEntries([
      ...others.filter(([key]) => !own.includes(key.split("/")[0]?.toLowerCase() ?? "")),
      ...own.map((host) => [host, { auth: btoa(`builder:${token}`) }]),
    ]),
  });
}
