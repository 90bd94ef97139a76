/** Joins a host and a port as in a URL, where an IPv6 address needs brackets. */
export function hostAndPort(host: string, port: number | string): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}
