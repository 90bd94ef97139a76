// The router's settings that the configuration, the API and the router itself share.

export const DEFAULT_DOMAIN = "apps.localhost";
export const DEFAULT_ROUTER_PORTS = { http: 9080, https: 9443 };

/** Where a router listens, each as `address:port`. */
export interface RouterAddresses {
  readonly http: string;
  readonly https: string;
}

export const HOST_RULE =
  "must be a DNS name of at most 253 characters, in parts of at most 63 lower-case letters, digits or '-'";

export function isHost(text: string): boolean {
  return text.length <= 253 && text.split(".").every((part) => /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(part));
}
